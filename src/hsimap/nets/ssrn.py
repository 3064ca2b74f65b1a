"""SSRN: the spectral-spatial residual network (Zhong et al. 2018), with two blocks of each kind."""

from collections.abc import Callable

from torch import Tensor, nn

from hsimap.nets.base import PatchNetwork, as_band_image, band_conv, depth_after


class _Residual(nn.Module):
    """A residual block on 24 channels. ``conv()`` makes each of its two convolutions."""

    def __init__(self, conv: Callable[[], nn.Conv2d]) -> None:
        super().__init__()
        self.path = nn.Sequential(conv(), nn.ReLU(inplace=True), nn.BatchNorm2d(24), conv(), nn.BatchNorm2d(24))

    def forward(self, values: Tensor) -> Tensor:
        return (values + self.path(values)).relu()


def _conv_norm_relu(conv: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels, eps=1e-3), nn.ReLU(inplace=True))


class SSRN(PatchNetwork):
    """The spectral-spatial residual network: two residual blocks along the spectrum, then two across the patch.

    It takes patches, (n, bands, patch, patch), to the logits of their centre pixels, (n, classes). The authors' patch
    is 7, and any of 3 or more will do.

    Parameters
    ----------
    bands, classes
        The numbers of bands and of classes. It needs at least 7 bands.

    References
    ----------
    Zhong, Li, Luo and Chapman (2018). Spectral-spatial residual network for hyperspectral image classification: a 3-D
    deep learning framework. IEEE Transactions on Geoscience and Remote Sensing 56(2), 847–858.

    Examples
    --------
    >>> import torch
    >>> network = SSRN(bands=200, classes=16).eval()
    >>> network(torch.zeros(2, 200, 7, 7)).shape
    torch.Size([2, 16])
    >>> sum(parameter.numel() for parameter in network.parameters())
    364168
    """

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__(bands)
        self.spectral = nn.Sequential(
            _conv_norm_relu(band_conv(1, 24, 7, stride=2)),
            *(_Residual(lambda: band_conv(24, 24, 7, padding=3)) for _ in range(2)),
            _conv_norm_relu(band_conv(24, 128, depth_after(bands, 2, "SSRN"))),
        )
        self.spatial = nn.Sequential(
            _conv_norm_relu(nn.Conv2d(128, 24, 3)),
            *(_Residual(lambda: nn.Conv2d(24, 24, 3, padding=1)) for _ in range(2)),
        )
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(24, classes))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)

    def per_pixel(self, spectra: Tensor) -> Tensor:
        return self.spectral(as_band_image(spectra)).flatten(1)

    def per_patch(self, features: Tensor) -> Tensor:
        return self.head(self.spatial(features.permute(0, 3, 1, 2)).mean(dim=(2, 3)))
