"""SDLN: a light network with separable convolution and dense connections (Song et al.).

The paper's 3-D convolutions are written here as 2-D ones, which give the same values and are faster. A pixel's
features are a (depth, filters) array, flattened, where the *depth* is what is left of the spectrum's length.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsimap.nets.base import PatchNetwork, as_band_image, band_conv, depth_after

_MAPS = 40  # the channels after adjacent pixels are fused
_HIDDEN_UNITS = 128
# Limits for mapping a scene.
_VOTES_AT_ONCE = 4096
_VALUES_IN_CACHE = 500_000  # of one spectral layer, for all the pixels that go through it at once
_VALUES_IN_STRIP = 2_000_000  # the features of the rows that are fused at once


def _conv_norm_relu(conv: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels), nn.ReLU(inplace=True))


def _join_spectra(*spectra: Tensor) -> Tensor:
    """Join (n, filters, 1, length) tensors end to end. A plain ``cat`` would lose their channels-last layout."""
    return torch.cat([part.permute(0, 2, 3, 1) for part in spectra], dim=2).permute(0, 3, 1, 2)


class SDLN(PatchNetwork):
    """A light network with separable convolution and dense connections, for classification from few labels.

    Three densely joined convolutions run along each pixel's spectrum, and a fourth compresses it. A separable 3×3
    convolution then fuses adjacent pixels, and the mean over the patch votes.

    It takes patches, (n, bands, patch, patch), to the logits of their centre pixels, (n, classes). The authors' patch
    is 11, and any of 3 or more will do.

    Parameters
    ----------
    bands, classes
        The numbers of bands and of classes. It needs at least 2 bands, or 7 without ``dense``.
    filters
        The width of the spectral layers. The method ``sdln-lite`` has 16.
    dense
        Join the band convolutions' outputs along the spectrum. Without it they form a plain chain.
    separable
        Fuse with a depthwise 3×3 and a 1×1 convolution. Without it one full 3×3 does both.

    References
    ----------
    The paper of Song, Zong, Liu, Fan, Huang, Jiang and Wang, in Chinese. The manual's page on SDLN says where we
    interpret it.

    Examples
    --------
    >>> network = SDLN(bands=200, classes=16).eval()
    >>> network(torch.zeros(2, 200, 11, 11)).shape
    torch.Size([2, 16])
    >>> sum(parameter.numel() for parameter in network.parameters())
    720552
    """

    def __init__(self, bands: int, classes: int, filters: int = 60, dense: bool = True, separable: bool = True) -> None:
        super().__init__(bands)
        self.filters = filters
        self.dense = dense
        # Dense connections join a, b and c, of which c is twice as long as the spectrum.
        self.depth = depth_after(bands, 3, "SDLN", copies=4 if dense else 1)
        self.pixels_at_once = max(16, _VALUES_IN_CACHE // (bands * filters))
        # Along the spectrum: three convolutions, and one that shortens it to a third.
        self.a = _conv_norm_relu(band_conv(1, filters, 7, padding=3, bias=False))
        self.b = _conv_norm_relu(band_conv(filters, filters, 7, padding=3, bias=False))
        self.c = _conv_norm_relu(band_conv(filters, filters, 7, padding=3, bias=False))
        self.compress = _conv_norm_relu(band_conv(filters, filters, 7, stride=3, bias=False))
        # Across pixels: the depthwise 3×3, and the convolution that mixes all depths and filters.
        self.spread = _conv_norm_relu(nn.Conv2d(filters, filters, 3, groups=filters, bias=False)) if separable else None
        self.mix = _conv_norm_relu(nn.Conv2d(self.depth * filters, _MAPS, 1 if separable else 3, bias=False))
        self.head = nn.Sequential(
            nn.Linear(_MAPS, _HIDDEN_UNITS), nn.ReLU(), nn.Dropout(0.5), nn.Linear(_HIDDEN_UNITS, classes)
        )

    def per_pixel(self, spectra: Tensor) -> Tensor:
        a = self.a(as_band_image(spectra))
        b = self.b(a)
        if self.dense:
            joined = _join_spectra(a, b)
            spectral = _join_spectra(joined, self.c(joined))
        else:
            spectral = self.c(b)
        return self.compress(spectral).permute(0, 2, 3, 1).flatten(1)

    def _fuse(self, features: Tensor) -> Tensor:
        """Fuse adjacent pixels: (n, rows, columns, depth × filters) gives (n, 40, rows − 2, columns − 2)."""
        image = features.permute(0, 3, 1, 2)
        if self.spread is not None:
            # One 3×3 kernel for each filter, the same at every depth.
            kernels = self.spread[0].get_parameter("weight").repeat(self.depth, 1, 1, 1)
            spread = functional.conv2d(image, kernels, groups=len(kernels)).permute(0, 2, 3, 1)
            # Batch normalisation, too, is shared by all depths, so the filters become its channels.
            by_filter = spread.reshape(len(spread), -1, self.depth, self.filters).permute(0, 3, 1, 2)
            activated = self.spread[1:](by_filter)
            image = activated.permute(0, 2, 3, 1).reshape(spread.shape).permute(0, 3, 1, 2)
        return self.mix(image)

    def per_patch(self, features: Tensor) -> Tensor:
        return self.head(self._fuse(features).mean(dim=(2, 3)))

    def scene_logits(self, scene: Tensor, patch: int, corners: Tensor) -> Tensor:
        """Score patches without cutting any: the whole scene is fused once, and the mean over a patch is a filter."""
        maps = self._scene_maps(scene)
        votes = self._scene_votes(scene, maps, side=patch - 2)[0].permute(1, 2, 0)
        return torch.cat([self.head(votes[batch[:, 0], batch[:, 1]]) for batch in corners.split(_VOTES_AT_ONCE)])

    def _scene_maps(self, scene: Tensor) -> Tensor:
        """Fuse a scene, (rows, columns, bands), strip by strip. It gives (1, 40, rows − 2, columns − 2)."""
        strip_rows = max(2, _VALUES_IN_STRIP // (scene.shape[1] * self.depth * self.filters))
        maps = []
        features = self.pixel_features(scene[:2])
        for strip in scene[2:].split(strip_rows):
            features = torch.cat([features[-2:], self.pixel_features(strip)])  # the 3×3 needs the two rows above
            maps.append(self._fuse(features[None]))
        return torch.cat(maps, dim=2)

    def _scene_votes(self, scene: Tensor, maps: Tensor, side: int) -> Tensor:
        """Average the maps over every window of ``side`` × ``side``. Only a subclass's weighted mean uses the scene."""
        column_means = functional.avg_pool2d(maps, (side, 1), stride=1)
        return functional.avg_pool2d(column_means, (1, side), stride=1)
