"""A band convolution with fewer multiplications, by Winograd's minimal filtering (Lavin and Gray 2016).

A convolution is a product of polynomials. So the kernel and a window of the spectrum are evaluated at 12 points, their
values are multiplied, and a tile of 6 outputs is interpolated from the products. For a kernel of length 7 that takes 12
products of channel matrices in place of 42. In float32 the error is about 5e-6.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from hsimap.nets.base import as_images, as_spectra

_TAPS = 7  # the length of the kernel
_TILE = 6  # the outputs that are computed together
_POINTS = _TILE + _TAPS - 1


def _powers(terms: int) -> Tensor:
    """The (points, terms) matrix that takes a polynomial's coefficients to its values at the points.

    The points are the tangents of evenly spaced angles, which keeps rounding errors small.
    """
    angles = torch.arange(_POINTS, dtype=torch.float64)[:, None] * torch.pi / _POINTS
    return angles.sin() ** torch.arange(terms) * angles.cos() ** torch.arange(terms).flip(0)


class WinogradConvolution:
    """A `band_conv` of length 7 and padding 3, with its present weights, on spectra (n, length, channels)."""

    def __init__(self, conv: nn.Conv2d) -> None:
        kernel = conv.weight[:, :, 0]
        self._window_transform = _powers(_POINTS).inverse().T.contiguous().to(kernel)
        self._kernel_transform = _powers(_TAPS).to(kernel)
        self._tile_transform = _powers(_TILE).to(kernel)
        self._forward_weights = self._kernel_at_points(kernel)
        self._backward_weights = self._kernel_at_points(kernel.flip(2).transpose(0, 1))
        self._gradient_at_points = torch.zeros_like(self._backward_weights)

    def _kernel_at_points(self, kernel: Tensor) -> Tensor:
        """Turn a kernel, (outputs, inputs, taps), into the weights of a 1×1 convolution with a group for each point."""
        return torch.einsum("pt,oit->poi", self._kernel_transform, kernel).flatten(0, 1)[..., None, None].contiguous()

    def forward(self, spectra: Tensor) -> Tensor:
        windows = _at_points(self._window_transform, spectra)
        return self._convolve(windows, self._forward_weights)[:, : spectra.shape[1]]

    def backward(self, spectra: Tensor, gradient: Tensor) -> Tensor:
        """Add to the kernel's gradient, and return the spectra's: the outputs' convolved with the reversed kernel."""
        windows = _at_points(self._window_transform, gradient)
        tiles = _at_points(self._tile_transform, spectra)
        self._gradient_at_points += conv2d_weight(windows, self._backward_weights.shape, tiles, groups=_POINTS)
        return self._convolve(windows, self._backward_weights)[:, : spectra.shape[1]]

    def weight_gradient(self) -> Tensor:
        """Return the kernel's gradient, summed over all calls of `backward`."""
        by_point = self._gradient_at_points.flatten(1).unflatten(0, (_POINTS, -1))
        return torch.einsum("pt,pio->oit", self._kernel_transform, by_point).flip(2)[:, :, None]

    def _convolve(self, windows: Tensor, weights: Tensor) -> Tensor:
        """Multiply windows and weights at each point, and interpolate the outputs: (n, tiles × 6, channels)."""
        products = as_spectra(functional.conv2d(windows, weights, groups=_POINTS))
        tiles = products.reshape(-1, _POINTS, len(weights) // _POINTS)
        outputs = torch.bmm(self._tile_transform.T.expand(len(tiles), -1, -1), tiles)
        return outputs.view(len(windows), -1, tiles.shape[2])


def _at_points(matrix: Tensor, spectra: Tensor) -> Tensor:
    """Multiply a window centred on each tile by a matrix. It gives images of (n, points × channels, 1, tiles)."""
    pixels, length, channels = spectra.shape
    width = matrix.shape[1]
    tiles = math.ceil((length + _TAPS // 2) / _TILE)
    padding = (width - _TILE) // 2
    # The spectra lie in one line, with zeros between them, so that all windows are a tile apart.
    line = spectra.new_empty(pixels * tiles * _TILE + 2 * padding, channels)
    by_pixel = line[padding : len(line) - padding].view(pixels, -1, channels)
    by_pixel[:, :length] = spectra
    by_pixel[:, length:] = line[:padding] = line[len(line) - padding :] = 0
    windows = line.unfold(0, width, _TILE).mT
    return as_images(torch.bmm(matrix.expand(len(windows), -1, -1), windows).view(pixels, tiles, -1))
