"""The base class of the patch networks, and the convolutions along the spectrum that several of them use.

A patch network classifies a pixel from the square patch around it, in two stages. The *per-pixel* stage turns each
spectrum into features by itself. The *per-patch* stage takes a patch of those features to the classes' logits.
"""

import math
from copy import deepcopy

import torch
from torch import Tensor, nn

from hsimap.core.errors import InputError

_PATCHES_AT_ONCE = 64
_PIXELS_AT_ONCE_ON_GPU = 4096
_KERNEL_LENGTH = 7  # of the band convolutions that `depth_after` is about


class PatchNetwork(nn.Module):
    """Takes patches, (n, bands, patch, patch), to the logits of their centre pixels.

    Overlapping patches repeat the per-pixel stage, so `scene_logits` runs it only once for each pixel.
    """

    #: How many pixels go through the per-pixel stage at once when a CPU maps: few enough for its cache.
    pixels_at_once = 256

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.bands = bands

    def per_pixel(self, spectra: Tensor) -> Tensor:
        """Take (n, bands) spectra to (n, features). By default the features are the bands."""
        return spectra

    def per_patch(self, features: Tensor) -> Tensor:
        """Take patches of features, (n, patch, patch, features), to (n, classes) logits."""
        raise NotImplementedError

    def forward(self, patches: Tensor) -> Tensor:
        return self.per_patch(self.patch_features(patches))

    def patch_features(self, patches: Tensor) -> Tensor:
        """Run the per-pixel stage on (n, bands, patch, patch), which gives (n, patch, patch, features)."""
        if patches.ndim != 4 or patches.shape[1] != self.bands:
            raise InputError(f"The network takes (n, {self.bands}, patch, patch), not {tuple(patches.shape)}.")
        pixels = patches.permute(0, 2, 3, 1)
        return self.per_pixel(pixels.flatten(0, 2)).unflatten(0, pixels.shape[:3])

    def scene_logits(self, scene: Tensor, patch: int, corners: Tensor) -> Tensor:
        """Compute what `forward` gives in evaluation mode for some patches of a scene: (n, classes).

        Parameters
        ----------
        scene
            (rows + patch − 1, columns + patch − 1, bands). It is padded already: padding the features
            instead would be wrong, since a spectrum of zeros has features that are not zero.
        patch
            The side of a patch.
        corners
            The row and column, (n, 2), of each patch's top left corner.
        """
        features = self.pixel_features(scene)
        # A view of all patches by their corner: (rows, columns, patch, patch, features).
        patches = features.unfold(0, patch, 1).unfold(1, patch, 1).permute(0, 1, 3, 4, 2)
        logits = [self.per_patch(patches[batch[:, 0], batch[:, 1]]) for batch in corners.split(_PATCHES_AT_ONCE)]
        return torch.cat(logits)

    def pixel_features(self, image: Tensor) -> Tensor:
        """Run the per-pixel stage on (rows, columns, bands), which gives (rows, columns, features)."""
        batch_size = self.pixels_at_once if image.device.type == "cpu" else _PIXELS_AT_ONCE_ON_GPU
        features = torch.cat([self.per_pixel(batch) for batch in image.flatten(0, 1).split(batch_size)])
        return features.unflatten(0, image.shape[:2])


class AnyPatchNetwork(PatchNetwork):
    """Wraps a user's module. Nothing is known of its inside, so all of it counts as the per-patch stage."""

    def __init__(self, module: nn.Module, bands: int, classes: int, patch: int) -> None:
        super().__init__(bands)
        if not isinstance(module, nn.Module):
            raise InputError(f"PatchNet's build must return a torch.nn.Module, not a {type(module).__name__}.")
        # Copy it, or a part that outlives this training, such as a pretrained one, would carry labels into the next.
        self.module = deepcopy(module).cpu().eval()
        with torch.no_grad():  # this also gives lazy layers their shapes
            logits = self.module(torch.zeros(2, bands, patch, patch))
        found = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        if found != (2, classes):
            raise InputError(f"The network must take (2, {bands}, {patch}, {patch}) to (2, {classes}), not to {found}.")

    def per_patch(self, features: Tensor) -> Tensor:
        return self.module(features.permute(0, 3, 1, 2).contiguous())


def as_band_image(spectra: Tensor) -> Tensor:
    """Lay out (n, bands) as channels-last images of one channel and one row, (n, 1, 1, bands), for `band_conv`."""
    return spectra[:, None, :, None].permute(0, 3, 1, 2)


def band_conv(
    inputs: int, outputs: int, length: int, stride: int = 1, padding: int = 0, bias: bool = True
) -> nn.Conv2d:
    """Make a convolution along a pixel's spectrum. It is 2-D and channels-last, which PyTorch runs fastest."""
    conv = nn.Conv2d(inputs, outputs, (1, length), (1, stride), (0, padding), bias=bias)
    return conv.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def depth_after(bands: int, stride: int, network_name: str, copies: int = 1) -> int:
    """The length that is left of a spectrum after a band convolution of length 7 without padding.

    The convolution runs over ``copies`` spectra that are joined end to end. Too few bands raise an `InputError`.
    """
    length = bands * copies
    if length < _KERNEL_LENGTH:
        needed = math.ceil(_KERNEL_LENGTH / copies)
        raise InputError(
            f"{network_name} needs at least {needed} bands or features, and gets {bands}. Use the method context."
        )
    return (length - _KERNEL_LENGTH) // stride + 1
