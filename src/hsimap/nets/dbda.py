"""DBDA: the double-branch dual-attention network (Li et al. 2020)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from hsimap.nets.base import PatchNetwork, as_band_image, band_conv, depth_after

_QUERY_CHANNELS = 7  # of the position attention's queries, and of its keys


def _norm_and_mish(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels, eps=1e-3), nn.Mish())


class _DenseBlock(nn.Module):
    """Grows 24 channels to 60 in three steps, each of which appends 12. ``conv(inputs)`` makes a step's convolution."""

    def __init__(self, conv: Callable[[int], nn.Conv2d]) -> None:
        super().__init__()
        self.steps = nn.ModuleList(nn.Sequential(_norm_and_mish(channels), conv(channels)) for channels in (24, 36, 48))

    def forward(self, values: Tensor) -> Tensor:
        for step in self.steps:
            values = torch.cat([values, step(values)], dim=1)
        return values


class DBDA(PatchNetwork):
    """The double-branch dual-attention network.

    One dense block runs along the spectrum, and attends to its channels. Another runs across the patch, and attends to
    its pixels. Their features are joined and averaged.

    It takes patches, (n, bands, patch, patch), to the logits of their centre pixels, (n, classes). The authors' patch
    is 9.

    Parameters
    ----------
    bands, classes
        The numbers of bands and of classes. It needs at least 7 bands.

    References
    ----------
    Li, Zheng, Duan et al. (2020). Classification of hyperspectral image based on double-branch dual-attention mechanism
    network. Remote Sensing 12(3), 582.

    Examples
    --------
    >>> network = DBDA(bands=200, classes=16).eval()
    >>> network(torch.zeros(2, 200, 9, 9)).shape
    torch.Size([2, 16])
    >>> sum(parameter.numel() for parameter in network.parameters())
    382328
    """

    pixels_at_once = 128

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__(bands)
        self.spectral = nn.Sequential(
            band_conv(1, 24, 7, stride=2),
            _DenseBlock(lambda channels: band_conv(channels, 12, 7, padding=3)),
            _norm_and_mish(60),
            band_conv(60, 60, depth_after(bands, 2, "DBDA")),
        )
        self.squeeze = nn.Linear(bands, 24)  # the input of the spatial branch
        self.spatial = _DenseBlock(lambda channels: nn.Conv2d(channels, 12, 3, padding=1))
        self.attend = nn.Conv2d(60, 2 * _QUERY_CHANNELS + 60, 1)  # queries, keys and values
        self.gammas = nn.Parameter(torch.zeros(2))  # how much each of the two attentions counts
        self.finish = nn.Sequential(_norm_and_mish(120), nn.Dropout(0.5))
        self.head = nn.Linear(120, classes)

    def per_pixel(self, spectra: Tensor) -> Tensor:
        """The 60 features of the spectral branch, followed by the 24 inputs of the spatial branch."""
        return torch.cat([self.spectral(as_band_image(spectra)).flatten(1), self.squeeze(spectra)], dim=1)

    def per_patch(self, features: Tensor) -> Tensor:
        spectral, spatial = features.permute(0, 3, 1, 2).split([60, 24], dim=1)
        spectral = self._channel_attention(spectral)
        spatial = self._position_attention(self.spatial(spatial))
        joined = torch.cat([spectral, spatial], dim=1)[..., None]
        return self.head(self.finish(joined).mean(dim=(2, 3)))

    def _channel_attention(self, image: Tensor) -> Tensor:
        """Take (n, 60, patch, patch) to (n, 60, pixels). Each channel attends most to those that are unlike it."""
        features = image.flatten(2)
        attention = (-features @ features.mT).softmax(dim=2)
        return (self.gammas[0] * attention @ features + features) * features

    def _position_attention(self, image: Tensor) -> Tensor:
        """Take (n, 60, patch, patch) to (n, 60, pixels), by self-attention among the pixels of the patch."""
        features = image.flatten(2)
        queries, keys, values = self.attend(image).flatten(2).split([_QUERY_CHANNELS, _QUERY_CHANNELS, 60], dim=1)
        scaled_values = self.gammas[1] * values
        attention = (queries.mT @ keys).softmax(dim=2)
        return (scaled_values @ attention.mT + features) * features
