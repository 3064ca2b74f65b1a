"""A convolution along the spectrum with fewer multiplications: Winograd's minimal filtering (Lavin and Gray 2016).

The kernel has 7 *taps*. The outputs are computed 6 at a time, and those 6 are a *tile*. A tile depends on a *window*
of 12 inputs. Computed directly, it takes 6 × 7 = 42 products of a vector of channels with a matrix of weights.

As with convolution by Fourier transform, there is a basis in which only like terms are multiplied, here 12 of them::

    tile = Aᵀ · ((G · kernel) ⊙ (Bᵀ · window))

The three transforms are small fixed matrices, and cheap to apply, since they do not mix channels. They come from
multiplying two polynomials by evaluating both at 12 *points* and interpolating the products. G, (12, 7), and A,
(12, 6), evaluate a polynomial at those points, and B, (12, 12), interpolates. In float32 the error is about 5e-6.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from hsimap.nets.base import as_images, as_spectra

_TAPS = 7  # the length of the kernel
_TILE = 6  # the outputs that are computed together
_POINTS = _TILE + _TAPS - 1  # also the length of a window


def _evaluation_matrix(terms: int) -> Tensor:
    """Return the (points, terms) matrix that takes a polynomial's coefficients to its values at the points.

    The points are the tangents of evenly spaced angles, which keeps rounding errors small. Each row of powers of a
    tangent is scaled by cos^(terms − 1), so that it stays finite. Those factors cancel between the three transforms.
    """
    angles = torch.arange(_POINTS, dtype=torch.float64)[:, None] * torch.pi / _POINTS
    powers = torch.arange(terms)
    return angles.sin() ** powers * angles.cos() ** powers.flip(0)


class WinogradConvolution:
    """A `band_conv` of 7 taps and padding 3, with hand-written gradients, on spectra of (n, length, channels).

    The outputs are as long as the inputs. It serves one training step, since it transforms the weights when it is made.
    """

    def __init__(self, conv: nn.Conv2d) -> None:
        kernel = conv.weight[:, :, 0]  # (output channels, input channels, taps)
        self._window_transform = _evaluation_matrix(_POINTS).inverse().T.contiguous().to(kernel)  # Bᵀ
        self._kernel_transform = _evaluation_matrix(_TAPS).to(kernel)  # G
        self._tile_transform = _evaluation_matrix(_TILE).to(kernel)  # A
        self._forward_weights = self._transformed_kernel(kernel)
        # Gradients flow back by a convolution too, with the taps reversed and the input and output channels exchanged.
        self._backward_weights = self._transformed_kernel(kernel.flip(2).transpose(0, 1))
        self._backward_weights_gradient = torch.zeros_like(self._backward_weights)

    def _transformed_kernel(self, kernel: Tensor) -> Tensor:
        """Return G · kernel, a matrix of weights for each point, as (points × output channels, input channels, 1, 1).

        That is the form of a 1×1 convolution with a group for each point, which does all 12 products in one call.
        """
        by_point = torch.einsum("pt,oit->poi", self._kernel_transform, kernel)
        return by_point.flatten(0, 1)[..., None, None].contiguous()

    def forward(self, spectra: Tensor) -> Tensor:
        windows = _transformed_stretches(self._window_transform, spectra)
        return self._convolve(windows, self._forward_weights, length=spectra.shape[1])

    def backward(self, spectra: Tensor, output_gradient: Tensor) -> Tensor:
        """Return the gradient of the ``spectra`` that `forward` was given, and add to the kernel's gradient."""
        gradient_windows = _transformed_stretches(self._window_transform, output_gradient)
        # A weight's gradient is the sum of the products of inputs and output gradients, also in the transformed basis.
        input_tiles = _transformed_stretches(self._tile_transform, spectra)
        self._backward_weights_gradient += conv2d_weight(
            gradient_windows, self._backward_weights.shape, input_tiles, groups=_POINTS
        )
        return self._convolve(gradient_windows, self._backward_weights, length=spectra.shape[1])

    def weight_gradient(self) -> Tensor:
        """Return the kernel's gradient, summed over all calls of `backward`, in the shape of ``conv.weight``."""
        by_point = self._backward_weights_gradient.flatten(1).unflatten(0, (_POINTS, -1))
        # Go back through the making of the backward weights: G, the exchange of channels, and the reversal of taps.
        by_reversed_tap = torch.einsum("pt,pio->oit", self._kernel_transform, by_point)
        return by_reversed_tap.flip(2)[:, :, None]

    def _convolve(self, windows: Tensor, weights: Tensor, length: int) -> Tensor:
        """Multiply transformed windows and weights, and apply Aᵀ. Return the outputs, (n, length, channels)."""
        channels = len(weights) // _POINTS
        products = as_spectra(functional.conv2d(windows, weights, groups=_POINTS))  # (n, tiles, points × channels)
        products = products.reshape(-1, _POINTS, channels)
        tiles = _each_multiplied(self._tile_transform.T, products)  # (n × tiles, 6, channels)
        return tiles.view(len(windows), -1, channels)[:, :length]


def _transformed_stretches(transform: Tensor, spectra: Tensor) -> Tensor:
    """Cut spectra, (n, length, channels), into stretches that start a tile apart, and transform each.

    ``transform`` is (points, width). With a width of 6 the stretches are the tiles, and with 12 they are the tiles'
    windows, which reach 3 further on each side. The result is laid out as images, (n, points × channels, 1, tiles).
    """
    count, length, channels = spectra.shape
    width = transform.shape[1]
    overhang = (width - _TILE) // 2
    # All spectra are copied into one line, so that one strided view gives every stretch. Each fills whole tiles, and
    # ends in at least 3 zeros, which are the convolution's padding both for it and for the next spectrum.
    tiles = math.ceil((length + _TAPS // 2) / _TILE)
    line = spectra.new_empty(overhang + count * tiles * _TILE + overhang, channels)
    end = len(line) - overhang
    line[:overhang] = 0
    line[end:] = 0
    by_spectrum = line[overhang:end].view(count, -1, channels)
    by_spectrum[:, :length] = spectra
    by_spectrum[:, length:] = 0
    stretches = line.unfold(0, width, _TILE).mT  # (n × tiles, width, channels)
    return as_images(_each_multiplied(transform, stretches).view(count, tiles, -1))


def _each_multiplied(matrix: Tensor, stack: Tensor) -> Tensor:
    """Return ``matrix @ part`` for each matrix in a stack."""
    return torch.bmm(matrix.expand(len(stack), -1, -1), stack)
