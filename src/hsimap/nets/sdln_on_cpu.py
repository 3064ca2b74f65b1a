"""A form of SDLN that trains faster on a CPU. Its mathematics is that of `SDLN.forward`, with these savings:

- A pixel that several patches of a batch share is computed once, and counts as often in batch normalisation.
- The spectral layers write side by side into one buffer, so nothing is joined.
- All large buffers last from step to step, since fresh pages take a quarter or more of a plain step.
- The two convolutions with the most multiplications are Winograd's.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from hsimap.nets.chunked_layers import Activations, ChunkedLayer, DirectConvolution
from hsimap.nets.sdln import SDLN
from hsimap.nets.winograd import WinogradConvolution

# PyTorch gives a 1×1 convolution to its fast library only from 16 images on. More would spill from the cache.
_PIXELS_AT_ONCE = 16
# In a smaller network a chunk has too little work, and the plain layers are faster.
_MIN_FILTERS = 48
_MIN_BANDS = 96
_MIN_PATCH = 5
_LARGE_BLOCK_BYTES = 28_000_000


class SDLNOnCPU(SDLN):
    """SDLN for our training loop, in which each forward pass has its one backward pass before the next.

    Most of its layers run no hooks, and it gives no gradient of the input, so users get the plain `SDLN`.
    """

    _workspace: dict[str, Tensor] | None = None

    def train(self, mode: bool = True) -> Self:
        self._workspace = None
        return super().train(mode)

    def forward(self, patches: Tensor) -> Tensor:
        if not (self.training and self.spread and self._pays_on(patches)):
            return super().forward(patches)
        with torch.no_grad():
            layers = self._layers(patches.permute(0, 2, 3, 1))
        units = self.a, self.b, self.c, self.compress, self.spread
        parameters = [parameter for unit in units for parameter in unit.parameters()]
        mix = self.mix[0].get_parameter("weight").flatten(1)
        mixed = _UpToMix.apply(layers, mix, *parameters)  # type: ignore[no-untyped-call]
        return self.head(self.mix[1:](mixed.mT[..., None].contiguous()).mean(dim=(2, 3)))

    def _pays_on(self, patches: Tensor) -> bool:
        """Whether the chunked layers are faster. Only MKL multiplies Winograd's many small matrices in one call."""
        large = self.filters >= _MIN_FILTERS and self.bands >= _MIN_BANDS and patches.shape[-1] >= _MIN_PATCH
        return large and patches.device.type == "cpu" and torch.backends.mkl.is_available()

    def _layers(self, patches: Tensor) -> list[ChunkedLayer]:
        """Set up the layers a, b, c, ``compress`` and ``spread`` for one batch of (n, patch, patch, bands)."""
        spectra, spectrum_of_pixel, counts = torch.unique(
            patches.flatten(0, 2), dim=0, return_inverse=True, return_counts=True
        )
        layers = self._spectral_layers(spectra, counts.to(spectra.dtype), capacity=len(spectrum_of_pixel))

        patch_count, rows, columns, _ = patches.shape
        fused_area = (rows - 2) * (columns - 2)
        spread = Activations.within(self._buffers_for("spread", patch_count * fused_area, self.depth))
        chunk_for_each_patch = [
            (spectra_of_patch, slice(number * fused_area, (number + 1) * fused_area))
            for number, spectra_of_patch in enumerate(spectrum_of_pixel.view(patch_count, -1))
        ]
        conv, norm = _conv_and_norm(self.spread)
        depthwise = DirectConvolution(conv, (rows, columns), self.depth)
        once_each = spectra.new_ones(patch_count * fused_area)
        return [*layers, ChunkedLayer(depthwise, norm, layers[-1].target, spread, chunk_for_each_patch, once_each)]

    def _spectral_layers(self, spectra: Tensor, counts: Tensor, capacity: int) -> list[ChunkedLayer]:
        """Set up a, b, c and ``compress`` for a batch's distinct spectra, each of which comes ``counts`` times.

        The buffers are made for ``capacity`` spectra, so that they also suit the next batch.
        """
        count = len(spectra)
        chunk_count = max(1, count // _PIXELS_AT_ONCE)
        bounds = [count * number // chunk_count for number in range(chunk_count + 1)]
        chunks = [(slice(start, stop), slice(start, stop)) for start, stop in pairwise(bounds)]

        # The four layers' outputs lie end to end in one buffer.
        b_end = 2 * self.bands
        c_end = (4 if self.dense else 3) * self.bands
        joined = Activations.within(self._buffers_for("joined", capacity, c_end + self.depth)[:, :count])
        joined.gradients.zero_()
        a = joined.span(0, self.bands)
        b = joined.span(self.bands, b_end)
        c = joined.span(b_end, c_end)
        compressed = joined.span(c_end, c_end + self.depth)

        layers = []
        for unit, convolution_class, source, target in (
            (self.a, DirectConvolution, spectra[..., None], a),
            (self.b, WinogradConvolution, a, b),
            (self.c, WinogradConvolution, joined.span(0, b_end) if self.dense else b, c),
            (self.compress, DirectConvolution, joined.span(0, c_end) if self.dense else c, compressed),
        ):
            conv, norm = _conv_and_norm(unit)
            layers.append(ChunkedLayer(convolution_class(conv), norm, source, target, chunks, counts))
        return layers

    def _buffers_for(self, name: str, pixels: int, length: int) -> Tensor:
        """Return a tensor of (2, pixels, length, filters), which is kept under this name for the next step."""
        kept = self._workspace = self._workspace or {}
        if name not in kept or kept[name].shape[1] < pixels:
            kept[name] = next(self.parameters()).new_empty(2, pixels, length, self.filters)
            # Once glibc has seen so large a block freed, it keeps the chunks' temporaries and asks for no fresh pages.
            torch.empty(_LARGE_BLOCK_BYTES, dtype=torch.uint8)
        return kept[name][:, :pixels]


def _conv_and_norm(unit: nn.Sequential | None) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    conv, norm, _ = cast(tuple[nn.Conv2d, nn.BatchNorm2d, nn.ReLU], unit)
    return conv, norm


class _UpToMix(torch.autograd.Function):
    """The chunked layers and the 1×1 convolution ``mix``, as one step of autograd. It gives (n, fused pixels, maps).

    The layers' parameters are passed only so that autograd hands them their gradients.
    """

    @staticmethod
    def forward(context: Any, layers: Sequence[ChunkedLayer], mix: Tensor, *parameters: Tensor) -> Tensor:
        context.layers = layers
        context.save_for_backward(mix)
        for layer in layers:
            layer.forward()
        spread = layers[-1].target
        return torch.stack([spread.normalised(patch).relu_().flatten(1) @ mix.T for _, patch in layers[-1].chunks])

    @staticmethod
    def backward(context: Any, gradients: Tensor) -> tuple[Tensor | None, ...]:
        layers = context.layers
        (mix,) = context.saved_tensors
        spread = layers[-1].target
        mix_gradient = torch.zeros_like(mix)
        for (_, patch), gradient in zip(layers[-1].chunks, gradients, strict=True):
            mix_gradient.addmm_(gradient.T, spread.normalised(patch).relu_().flatten(1))
            torch.mm(gradient, mix, out=spread.gradients[patch].flatten(1))
        parameter_gradients: list[Tensor] = []
        for layer in reversed(layers):
            parameter_gradients = [*layer.backward(), *parameter_gradients]
        return None, mix_gradient, *parameter_gradients
