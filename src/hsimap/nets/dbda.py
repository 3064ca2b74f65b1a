"""DBDA: the double-branch dual-attention network (Li et al. 2020)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from hsimap.nets.base import PatchNetwork, as_band_image, band_conv, depth_after


def _activate(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels, eps=1e-3), nn.Mish())


class _DenseBlock(nn.Module):
    """Grows 24 channels to 60, by 12 at a time."""

    def __init__(self, conv: Callable[[int], nn.Conv2d]) -> None:
        super().__init__()
        self.steps = nn.ModuleList(nn.Sequential(_activate(channels), conv(channels)) for channels in (24, 36, 48))

    def forward(self, values: Tensor) -> Tensor:
        for step in self.steps:
            values = torch.cat([values, step(values)], dim=1)
        return values


class DBDA(PatchNetwork):
    """Takes (n, bands, patch, patch) to (n, classes) logits. The authors' patch is 9."""

    pixels_at_once = 128

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__(bands)
        self.spectral = nn.Sequential(
            band_conv(1, 24, 7, stride=2),
            _DenseBlock(lambda channels: band_conv(channels, 12, 7, padding=3)),
            _activate(60),
            band_conv(60, 60, depth_after(bands, 2, "DBDA")),
        )
        self.squeeze = nn.Linear(bands, 24)
        self.spatial = _DenseBlock(lambda channels: nn.Conv2d(channels, 12, 3, padding=1))
        self.attend = nn.Conv2d(60, 7 + 7 + 60, 1)
        self.gammas = nn.Parameter(torch.zeros(2))
        self.finish = nn.Sequential(_activate(120), nn.Dropout(0.5))
        self.head = nn.Linear(120, classes)

    def per_pixel(self, spectra: Tensor) -> Tensor:
        return torch.cat([self.spectral(as_band_image(spectra)).flatten(1), self.squeeze(spectra)], dim=1)

    def per_patch(self, features: Tensor) -> Tensor:
        spectral, spatial = features.permute(0, 3, 1, 2).split([60, 24], dim=1)
        u = spectral.flatten(2)
        u = (self.gammas[0] * (-u @ u.mT).softmax(dim=2) @ u + u) * u
        spatial = self.spatial(spatial)
        g, (query, key, value) = spatial.flatten(2), self.attend(spatial).flatten(2).split([7, 7, 60], dim=1)
        g = (self.gammas[1] * value @ (query.mT @ key).softmax(dim=2).mT + g) * g
        return self.head(self.finish(torch.cat([u, g], dim=1)[..., None]).mean(dim=(2, 3)))
