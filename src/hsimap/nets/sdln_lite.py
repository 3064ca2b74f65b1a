"""The network of the method ``sdln-lite``: SDLN with a vote that stops at the edges of fields.

SDLN classifies a patch by the mean of its fused features, in which every pixel has one *vote*. That blurs boundaries.
Here the mean is weighted by each pixel's similarity to the patch's centre, as in a bilateral filter.
"""

from itertools import product

import torch
from torch import Tensor

from hsimap.nets.sdln import SDLN

_PIXELS_IN_STRIP = 16_000


def _vote_weights(inputs: Tensor, centre: Tensor) -> Tensor:
    """Weigh each pixel of standardised inputs, (n, bands, rows, columns). An unrelated pixel gets about 1/e."""
    mean_squares = (inputs - centre).square_().mean(dim=1, keepdim=True)
    return mean_squares.div_(-2).exp_()


class SDLNWithSimilarVote(SDLN):
    """Each pixel votes with the weight exp(−d²/2), where d is its root mean square difference from the centre."""

    def forward(self, patches: Tensor) -> Tensor:
        maps = self._fuse(self.patch_features(patches))
        voters = patches[..., 1:-1, 1:-1]  # fusing loses the outermost pixels
        middle = patches.shape[2] // 2
        weights = _vote_weights(voters, patches[..., middle, middle, None, None])
        shares = weights / weights.sum(dim=(2, 3), keepdim=True)
        return self.head((maps * shares).sum(dim=(2, 3)))

    def _scene_votes(self, scene: Tensor, maps: Tensor, side: int) -> Tensor:
        """Take the weighted mean of the maps over every window of ``side`` × ``side``, strip by strip."""
        inputs = scene[None, 1:-1, 1:-1].permute(0, 3, 1, 2)
        rows = maps.shape[2] - side + 1
        columns = maps.shape[3] - side + 1
        votes = maps.new_zeros(*maps.shape[:2], rows, columns)
        strip_rows = max(1, _PIXELS_IN_STRIP // columns)
        for top in range(0, rows, strip_rows):
            strip = votes[:, :, top : top + strip_rows]
            needed_rows = slice(top, top + strip_rows + side - 1)
            shifted_inputs = _all_shifts(inputs[:, :, needed_rows], *strip.shape[2:])
            shifted_maps = _all_shifts(maps[:, :, needed_rows], *strip.shape[2:])
            centres = shifted_inputs[:, :, side // 2, side // 2]
            total_weights = torch.zeros_like(strip[:, :1])
            for row, column in product(range(side), repeat=2):
                weights = _vote_weights(shifted_inputs[:, :, row, column], centres)
                strip.addcmul_(shifted_maps[:, :, row, column], weights)
                total_weights += weights
            strip /= total_weights
        return votes


def _all_shifts(image: Tensor, rows: int, columns: int) -> Tensor:
    """View every part of an image with so many rows and columns: (n, channels, top, left, rows, columns)."""
    return image.contiguous().unfold(2, rows, 1).unfold(3, columns, 1)
