"""The network SDLN, with a training step that is faster on a CPU. It computes what `SDLN.forward` does.

SDLN classifies n patches of p × p pixels. Each of these layers is a convolution, batch normalisation and ReLU::

    layer     convolves                           gives, for each pixel
    a         the spectrum                        (bands, filters)
    b         a's output                          (bands, filters)
    c         a's and b's outputs, end to end     (2 × bands, filters)
    compress  a's, b's and c's, with stride 3     (depth, filters), where depth is about 4 × bands / 3
    spread    3×3 neighbouring pixels             (depth, filters), only for the (p − 2)² inner pixels of a patch
    mix       all values of an inner pixel (1×1)  (40 maps,)

The maps are then averaged over the patch, and a small ``head`` gives the logits. Joining outputs end to end along the
spectrum is what makes the network *dense*. Without that each layer reads only the one before, and c is ``bands`` long.

Here the layers from a to ``spread`` are `ChunkedLayer` objects, which work on a chunk of a few pixels at a time and
compute their own gradients. `_UpToMix` connects them to PyTorch's autograd. That saves time in four ways:

- A pixel that several patches share goes through a, b, c and ``compress`` once. Batch normalisation weights it by its
  number of copies.
- Those four layers write into adjacent parts of one buffer, so their outputs are joined without copying.
- The large buffers are kept from step to step, since getting fresh memory takes a quarter or more of a plain step.
- The convolutions b and c, which have the most multiplications, use Winograd's algorithm.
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
_LARGE_BLOCK_BYTES = 28_000_000  # see `_keep_freed_memory`


class SDLNOnCPU(SDLN):
    """SDLN for our training loop, in which each forward pass has its one backward pass before the next.

    Most of its layers run no hooks, and it gives no gradient of the input, so users get the plain `SDLN`.
    """

    _workspace: dict[str, Tensor] | None = None  # the buffers that are kept between training steps, by name

    def train(self, mode: bool = True) -> Self:
        """Switch between training and evaluation, and free the buffers."""
        self._workspace = None
        return super().train(mode)

    def forward(self, patches: Tensor) -> Tensor:
        """Take patches, (n, bands, p, p), to logits, (n, classes)."""
        is_separable = self.spread is not None  # the variant without that layer has no fast form
        if not (self.training and is_separable and self._pays_on(patches)):
            return super().forward(patches)
        with torch.no_grad():
            layers = self._chunked_layers(patches.permute(0, 2, 3, 1))
        units = self.a, self.b, self.c, self.compress, cast(nn.Sequential, self.spread)
        parameters = [parameter for unit in units for parameter in unit.parameters()]
        mix_weights = self.mix[0].get_parameter("weight").flatten(1)  # (maps, depth × filters)
        mixed = _UpToMix.apply(layers, mix_weights, *parameters)  # type: ignore[no-untyped-call]

        # The rest is PyTorch's own layers. They take images, so the inner pixels of a patch form an image's one column.
        images = mixed.mT[..., None].contiguous()  # (n, maps, inner pixels, 1)
        norm_and_relu = self.mix[1:]
        patch_means = norm_and_relu(images).mean(dim=(2, 3))  # (n, maps)
        return self.head(patch_means)

    def _pays_on(self, patches: Tensor) -> bool:
        """Whether the chunked layers are faster. Only MKL multiplies Winograd's many small matrices in one call."""
        large = self.filters >= _MIN_FILTERS and self.bands >= _MIN_BANDS and patches.shape[-1] >= _MIN_PATCH
        return large and patches.device.type == "cpu" and torch.backends.mkl.is_available()

    def _chunked_layers(self, patches: Tensor) -> list[ChunkedLayer]:
        """Set up a, b, c, ``compress`` and ``spread`` for one batch of (n, p, p, bands). They are not yet run."""
        pixels = patches.flatten(0, 2)
        spectra, spectrum_of_pixel, counts = torch.unique(pixels, dim=0, return_inverse=True, return_counts=True)
        spectral_layers = self._spectral_layers(spectra, counts.to(spectra.dtype), capacity=len(pixels))
        compressed = spectral_layers[-1].target
        return [*spectral_layers, self._spread_layer(compressed, spectrum_of_pixel.view(patches.shape[:3]))]

    def _spectral_layers(self, spectra: Tensor, counts: Tensor, capacity: int) -> list[ChunkedLayer]:
        """Set up a, b, c and ``compress`` for a batch's distinct ``spectra``, each of which comes ``counts`` times.

        The buffer is made for ``capacity`` spectra, so that it also suits a later batch with fewer repeats.
        """
        # The four outputs lie end to end in one buffer of (spectra, length, filters): | a | b | c | compress |
        a_end = self.bands
        b_end = a_end + self.bands
        c_length = b_end if self.dense else self.bands  # as long as its input, which is a and b, or else b alone
        c_end = b_end + c_length
        compress_end = c_end + self.depth
        joined = Activations.within(self._buffers_for("joined", capacity, compress_end)[:, : len(spectra)])
        joined.gradients.zero_()  # every layer that reads a part adds to its gradient

        a_output = joined.span(0, a_end)
        b_output = joined.span(a_end, b_end)
        c_output = joined.span(b_end, c_end)
        compress_output = joined.span(c_end, compress_end)
        a_input = spectra[..., None]  # one channel
        c_input = joined.span(0, b_end) if self.dense else b_output
        compress_input = joined.span(0, c_end) if self.dense else c_output

        # A chunk names the pixels to read and the pixels to write. Along the spectrum they are the same.
        chunks = [(pixels, pixels) for pixels in _even_slices(len(spectra))]
        layers = []
        for unit, convolution_class, source, target in (
            (self.a, DirectConvolution, a_input, a_output),
            (self.b, WinogradConvolution, a_output, b_output),
            (self.c, WinogradConvolution, c_input, c_output),
            (self.compress, DirectConvolution, compress_input, compress_output),
        ):
            conv, norm = _conv_and_norm(unit)
            layers.append(ChunkedLayer(convolution_class(conv), norm, source, target, chunks, counts))
        return layers

    def _spread_layer(self, compressed: Activations, spectrum_of_pixel: Tensor) -> ChunkedLayer:
        """Set up the 3×3 convolution ``spread``, with one chunk for each patch.

        ``compressed`` has a row for each distinct spectrum, and ``spectrum_of_pixel``, (n, p, p), gives each pixel's
        row. The output has a row for each inner pixel, patch after patch.
        """
        patch_count, rows, columns = spectrum_of_pixel.shape
        inner_pixels = (rows - 2) * (columns - 2)  # of one patch, since the 3×3 has no padding
        output = Activations.within(self._buffers_for("spread", patch_count * inner_pixels, self.depth))
        chunks = []
        for number, patch in enumerate(spectrum_of_pixel):
            read = patch.flatten()
            written = slice(number * inner_pixels, (number + 1) * inner_pixels)
            chunks.append((read, written))
        conv, norm = _conv_and_norm(self.spread)
        convolution = DirectConvolution(conv, (rows, columns), self.depth)
        counts = output.outputs.new_ones(patch_count * inner_pixels)  # here patches share nothing
        return ChunkedLayer(convolution, norm, compressed, output, chunks, counts)

    def _buffers_for(self, name: str, pixels: int, length: int) -> Tensor:
        """Return two buffers, for outputs and for their gradients, as one tensor of (2, pixels, length, filters).

        They are kept under this name for the next step, and hold whatever the last step left in them.
        """
        if self._workspace is None:
            self._workspace = {}
        kept = self._workspace
        if name not in kept or kept[name].shape[1] < pixels:
            kept[name] = next(self.parameters()).new_empty(2, pixels, length, self.filters)
            _keep_freed_memory()
        return kept[name][:, :pixels]


def _keep_freed_memory() -> None:
    """Make glibc reuse the memory of the chunks' temporary tensors, and not ask the system for fresh pages each time.

    It does so for blocks up to the size of the largest that it has seen freed. So a large one is made and dropped.
    """
    torch.empty(_LARGE_BLOCK_BYTES, dtype=torch.uint8)


def _even_slices(count: int) -> list[slice]:
    """Split ``count`` pixels into slices of nearly equal size, with at least `_PIXELS_AT_ONCE` in each if possible."""
    slice_count = max(1, count // _PIXELS_AT_ONCE)
    bounds = [count * number // slice_count for number in range(slice_count + 1)]
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def _conv_and_norm(unit: nn.Sequential | None) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    conv, norm, _ = cast(tuple[nn.Conv2d, nn.BatchNorm2d, nn.ReLU], unit)
    return conv, norm


class _UpToMix(torch.autograd.Function):
    """The chunked layers and then the convolution of ``mix``, as one step of autograd.

    That convolution is 1×1, so it is a product with ``mix_weights``, (maps, depth × filters). The result is
    (n, inner pixels, maps). The layers' ``parameters`` are passed only so that autograd hands them their gradients.
    """

    @staticmethod
    def forward(context: Any, layers: Sequence[ChunkedLayer], mix_weights: Tensor, *parameters: Tensor) -> Tensor:
        context.layers = layers
        context.save_for_backward(mix_weights)
        for layer in layers:
            layer.forward()
        spread = layers[-1]
        return torch.stack([_mix_input(spread, patch) @ mix_weights.T for _, patch in spread.chunks])

    @staticmethod
    def backward(context: Any, patch_gradients: Tensor) -> tuple[Tensor | None, ...]:
        """Return a gradient for each argument of `forward`, in the same order. The list of layers has none."""
        layers = context.layers
        (mix_weights,) = context.saved_tensors
        spread = layers[-1]
        mix_gradient = torch.zeros_like(mix_weights)
        # Back through the product: to the weights of ``mix``, and to the output of ``spread``.
        for (_, patch), gradient in zip(spread.chunks, patch_gradients, strict=True):
            mix_gradient.addmm_(gradient.T, _mix_input(spread, patch))
            torch.mm(gradient, mix_weights, out=spread.target.gradients[patch].flatten(1))
        # Each layer passes the gradient on to its input, and returns the gradients of its own parameters.
        parameter_gradients: list[Tensor] = []
        for layer in reversed(layers):
            parameter_gradients = [*layer.backward(), *parameter_gradients]
        return None, mix_gradient, *parameter_gradients


def _mix_input(spread: ChunkedLayer, patch: slice) -> Tensor:
    """Return one patch's output of ``spread`` after normalisation and ReLU, as (inner pixels, depth × filters)."""
    return spread.target.normalised(patch).relu_().flatten(1)
