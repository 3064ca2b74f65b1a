"""The later class of each pixel that has a transition.

The later date is mapped from single spectra, which are noisy. A change mostly covers several pixels, so each pools its
class scores with those of its neighbours that have a transition too. Unchanged neighbours have no say.
"""

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.grid import TILE, Window
from hsimap.core.labels import Legend
from hsimap.core.parallel import each
from hsimap.mapping.mapped_window import GAP_BY_CODE, MappedWindow


def later_classes(earlier_ids: Array, later: MappedWindow, later_legend: Legend, has_altered: Array) -> Array:
    """Return the id of each pixel's later class, or 0 where it has no transition.

    ``later`` must have its gap codes. Pooling decides only what a pixel has become, and never whether it has changed.
    """
    gap_codes = later.gap_codes
    assert gap_codes is not None
    has_transition = has_altered & (later.ids > 0) & (later.ids != earlier_ids)
    class_ids = np.array([entry.id for entry in later_legend])
    pooled_ids = np.zeros_like(later.ids)

    def pool(window: Window) -> None:
        is_wanted = has_transition[window.slices]
        if not is_wanted.any():
            return
        with_halo = window.grown(1, later.window)
        gaps = GAP_BY_CODE[gap_codes[with_halo.slices]] * has_transition[with_halo.slices][..., None]
        mean_gaps = scipy.ndimage.uniform_filter(gaps, (3, 3, 1), mode="constant")
        mean_gaps = mean_gaps[window.within(with_halo).slices][is_wanted]
        mean_gaps[class_ids == earlier_ids[window.slices][is_wanted, None]] = np.inf
        pooled_ids[window.slices][is_wanted] = class_ids[mean_gaps.argmin(axis=1)]

    each(pool, later.window.tiles(TILE // 2, TILE // 2))
    return pooled_ids
