"""pResNet: the pyramidal residual network (Paoletti et al. 2019)."""

from torch import Tensor, nn
from torch.nn import functional

from hsimap.nets.base import PatchNetwork

_UNITS = 9
_SHRINKING_UNITS = (3, 6)
_FIRST_WIDTH = 16
_TOTAL_WIDENING = 48  # the bottleneck's width grows by so many channels over all the units


class _Unit(nn.Module):
    """A residual bottleneck unit, which gives 4 × ``width`` channels. With ``shrink`` it halves the patch's side."""

    def __init__(self, inputs: int, width: int, shrink: bool) -> None:
        super().__init__()
        self.shrink = shrink
        self.added_channels = 4 * width - inputs  # the shortcut gets so many channels of zeros
        self.path = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.Conv2d(inputs, width, 1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 8 if shrink else 7, stride=2 if shrink else 1, padding=3, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, 4 * width, 1, bias=False),
            nn.BatchNorm2d(4 * width),
        )

    def forward(self, values: Tensor) -> Tensor:
        shortcut = functional.avg_pool2d(values, 2) if self.shrink else values
        return self.path(values) + functional.pad(shortcut, (0, 0, 0, 0, 0, self.added_channels))


class PResNet(PatchNetwork):
    """The pyramidal residual network: nine bottleneck units, each a little wider than the last.

    The bands are the channels of its first convolution.

    It takes patches, (n, bands, patch, patch), to the logits of their centre pixels, (n, classes). The authors' patch
    is 11, and any of 5 or more will do.

    Parameters
    ----------
    bands, classes
        The numbers of bands and of classes.

    References
    ----------
    Paoletti, Haut, Fernandez-Beltran, Plaza, Plaza and Pla (2019). Deep pyramidal residual networks for spectral-
    spatial hyperspectral image classification. IEEE Transactions on Geoscience and Remote Sensing 57(2), 740–754.

    Examples
    --------
    >>> import torch
    >>> network = PResNet(bands=200, classes=16).eval()
    >>> network(torch.zeros(2, 200, 11, 11)).shape
    torch.Size([2, 16])
    >>> sum(parameter.numel() for parameter in network.parameters())
    1125936
    """

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__(bands)
        widths = [round(_FIRST_WIDTH + _TOTAL_WIDENING * unit / _UNITS) for unit in range(1, _UNITS + 1)]
        channels = [_FIRST_WIDTH, *(4 * width for width in widths)]  # before each unit, and after the last
        self.body = nn.Sequential(
            nn.Conv2d(bands, _FIRST_WIDTH, 3, padding=1, bias=False),
            nn.BatchNorm2d(_FIRST_WIDTH),
            *(_Unit(channels[index], width, shrink=index in _SHRINKING_UNITS) for index, width in enumerate(widths)),
            nn.BatchNorm2d(channels[-1]),
            nn.ReLU(inplace=True),
        )
        self.head = nn.Linear(channels[-1], classes)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")

    def per_patch(self, features: Tensor) -> Tensor:
        return self.head(self.body(features.permute(0, 3, 1, 2)).mean(dim=(2, 3)))
