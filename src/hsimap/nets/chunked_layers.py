"""A layer of convolution, batch normalisation and ReLU, with hand-written gradients, for training SDLN on a CPU.

PyTorch makes a large new tensor for each of those operations. Here a layer works on a *chunk* of a few pixels at a
time, which stays in the processor's cache, and writes into buffers that the caller keeps from step to step. Only the
convolution's outputs are stored. Their normalisation and ReLU are computed again wherever they are needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, cast

import torch
from torch import Tensor, nn

from hsimap.nets.base import as_images, as_spectra

#: Some pixels, as a slice or as a tensor of their indices.
Pixels = slice | Tensor


class Convolution(Protocol):
    """A convolution of (pixels, length, channels) tensors, with the weights of one training step.

    ``backward`` returns the gradient of the inputs, and adds to the sum that ``weight_gradient`` returns.
    """

    def forward(self, inputs: Tensor, /) -> Tensor: ...
    def backward(self, inputs: Tensor, gradient: Tensor, /) -> Tensor: ...
    def weight_gradient(self) -> Tensor: ...


class DirectConvolution:
    """A `Convolution` by PyTorch's own kernels, which runs along the spectrum as a `band_conv` does.

    If ``patch`` gives rows and columns, it is instead a depthwise 3×3 across the pixels of one such patch, with the
    same weights at each of the ``depth`` places along the spectrum. The tensors then have these shapes:

    - The inputs, (rows × columns, depth, channels), are viewed as one image, (1, depth × channels, rows, columns).
    - So each pair of a place and a channel is a channel of that image, and the kernels are repeated ``depth`` times.
    - There is no padding, so the outputs are ((rows − 2) × (columns − 2), depth, channels).
    """

    def __init__(self, conv: nn.Conv2d, patch: Sequence[int] | None = None, depth: int = 1) -> None:
        self._conv = conv
        self._patch = patch
        self._groups = conv.groups * depth
        self._weight = conv.weight.repeat(depth, 1, 1, 1) if patch else conv.weight
        self._weight_gradient = torch.zeros_like(self._weight)

    def forward(self, inputs: Tensor) -> Tensor:
        conv = self._conv
        images = torch.conv2d(
            self._images(inputs), self._weight, None, conv.stride, conv.padding, conv.dilation, self._groups
        )
        return self._pixels(images)

    def backward(self, inputs: Tensor, gradient: Tensor) -> Tensor:
        conv = self._conv
        # Only the first layer turns one channel, the raw spectrum, into several. Nothing before it is trained, so the
        # gradient of its inputs, which is slow to compute, is not needed.
        is_first_layer = conv.in_channels == 1 and conv.out_channels > 1
        geometry = (conv.stride, conv.padding, conv.dilation, False, conv.output_padding, self._groups)
        wanted = (not is_first_layer, True, False)  # the gradients of the inputs, the weights and the bias
        image_gradient, weight_gradient, _ = torch.ops.aten.convolution_backward(
            self._images(gradient, trimmed=2), self._images(inputs), self._weight, None, *geometry, wanted
        )
        self._weight_gradient += weight_gradient
        return torch.zeros_like(inputs) if is_first_layer else self._pixels(image_gradient)

    def weight_gradient(self) -> Tensor:
        by_copy_of_kernels = self._weight_gradient.unflatten(0, (-1, self._conv.out_channels))  # ``depth`` copies
        return by_copy_of_kernels.sum(dim=0)

    def _images(self, pixels: Tensor, trimmed: int = 0) -> Tensor:
        """View pixels as images. ``trimmed`` is how many rows and columns of a patch the convolution has taken off."""
        if self._patch is None:
            return as_images(pixels)
        return pixels.view(1, self._patch[0] - trimmed, self._patch[1] - trimmed, -1).permute(0, 3, 1, 2)

    def _pixels(self, images: Tensor) -> Tensor:
        """Undo `_images`."""
        if self._patch is None:
            return as_spectra(images)
        return images.permute(0, 2, 3, 1).flatten(0, 2).unflatten(1, (-1, self._conv.out_channels))


@dataclass(frozen=True)
class Activations:
    """A layer's outputs before normalisation, and the gradients after its ReLU. Both are (pixels, length, filters).

    The normalised outputs are outputs × ``scale`` + ``shift``, where both of those are (length, filters).
    """

    outputs: Tensor
    gradients: Tensor
    scale: Tensor
    shift: Tensor

    @classmethod
    def within(cls, buffers: Tensor) -> Activations:
        """Use a tensor of (2, pixels, length, filters) for the outputs and the gradients."""
        outputs, gradients = buffers
        return cls(outputs, gradients, torch.empty_like(outputs[0]), torch.empty_like(outputs[0]))

    def span(self, start: int, stop: int) -> Activations:
        """View a part of the length. Layers that write into adjacent spans are thereby joined."""
        part = slice(start, stop)
        return Activations(self.outputs[:, part], self.gradients[:, part], self.scale[part], self.shift[part])

    def normalised(self, pixels: Pixels) -> Tensor:
        if isinstance(pixels, slice):
            return torch.addcmul(self.shift, self.outputs[pixels], self.scale)
        chosen = self.outputs.index_select(0, pixels)
        return torch.addcmul(self.shift, chosen, self.scale, out=chosen)

    def add_gradient(self, pixels: Pixels, gradient: Tensor) -> None:
        if isinstance(pixels, slice):
            self.gradients[pixels].add_(gradient)
        else:
            for pixel, values in zip(pixels.tolist(), gradient, strict=True):  # index_add_ is slow on a view
                self.gradients[pixel].add_(values)


@dataclass
class ChunkedLayer:
    """One layer in one training step: `forward` is called once, and then `backward`.

    ``source`` may be raw spectra, (pixels, bands, 1). Each of the ``chunks`` pairs some of its pixels with those of
    the ``target`` that they give.

    A pixel that comes several times in the batch, as where patches overlap, is held only once. ``counts`` says how many
    such copies each of the target's pixels stands for. Its output is that of one copy, so it is weighted by the count
    in the batch's statistics. Its gradient is already the sum over all its copies, and needs no weight.
    """

    convolution: Convolution
    norm: nn.BatchNorm2d
    source: Activations | Tensor
    target: Activations
    chunks: Sequence[tuple[Pixels, slice]]
    counts: Tensor

    def forward(self) -> None:
        """Write the target's outputs, set its scale and shift, and update the running statistics."""
        target = self.target
        norm = self.norm
        sums = target.scale.new_zeros(2, *target.scale.shape)
        for read, written in self.chunks:
            outputs = target.outputs[written].copy_(self.convolution.forward(self._inputs(read)))
            _add_sums(sums, self.counts[written], outputs, outputs)
        self._value_count = self.counts.sum() * len(target.scale)
        self._mean, mean_square = sums.sum(dim=1) / self._value_count
        variance = (mean_square - self._mean**2).clamp_min(0)
        self._deviation = (variance + norm.eps).sqrt()
        target.scale[:] = norm.weight / self._deviation
        target.shift[:] = norm.bias - self._mean * norm.weight / self._deviation
        norm.get_buffer("num_batches_tracked").add_(1)
        norm.get_buffer("running_mean").lerp_(self._mean, cast(float, norm.momentum))
        norm.get_buffer("running_var").lerp_(
            variance * self._value_count / (self._value_count - 1), cast(float, norm.momentum)
        )

    def backward(self) -> tuple[Tensor, Tensor, Tensor]:
        """Add to the source's gradients. Returns those of the kernel, and of the normalisation's weight and bias.

        Batch normalisation turns each of a filter's N outputs x into y = weight · (x − mean) / deviation + bias. If g
        is the gradient of y, and scale = weight / deviation, the gradients are (Ioffe and Szegedy 2015)::

            bias:    Σ g
            weight:  Σ g · (x − mean) / deviation
            x:       scale · g − scale · (bias_gradient + weight_gradient · (x − mean) / deviation) / N

        The last term is there because x also moves the mean and the variance. It is linear in x, and is computed as
        ``slope`` · x + ``offset``, once for each copy of the pixel.
        """
        target = self.target
        unweighted = torch.ones_like(self.counts)  # the gradients are already summed over a pixel's copies
        sums = target.scale.new_zeros(2, *target.scale.shape)
        for _, written in self.chunks:  # back through the ReLU, in place
            gradients = target.gradients[written]
            torch.ops.aten.threshold_backward(gradients, target.normalised(written), 0, grad_input=gradients)
            _add_sums(sums, unweighted[written], gradients, target.outputs[written])
        bias_gradient, products = sums.sum(dim=1)
        weight_gradient = (products - self._mean * bias_gradient) / self._deviation
        slope = -target.scale * weight_gradient / self._deviation / self._value_count
        offset = -target.scale * bias_gradient / self._value_count - slope * self._mean
        for read, written in self.chunks:
            output_gradient = torch.addcmul(offset, target.outputs[written], slope)
            output_gradient.mul_(self.counts[written, None, None])
            output_gradient.addcmul_(target.gradients[written], target.scale)
            input_gradient = self.convolution.backward(self._inputs(read), output_gradient)
            if isinstance(self.source, Activations):
                self.source.add_gradient(read, input_gradient)
        return self.convolution.weight_gradient(), weight_gradient, bias_gradient

    def _inputs(self, pixels: Pixels) -> Tensor:
        return self.source.normalised(pixels).relu_() if isinstance(self.source, Activations) else self.source[pixels]


def _add_sums(sums: Tensor, weights: Tensor, values: Tensor, factors: Tensor) -> None:
    """Add the weighted sums over pixels of the values, and of their products with the factors."""
    for total, terms in zip(sums, (values, values * factors), strict=True):
        total.view(-1).addmv_(terms.flatten(1).T, weights)
