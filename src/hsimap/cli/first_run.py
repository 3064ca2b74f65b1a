"""Shortening the first run after an installation, which spends most of its time compiling loops.

Numba compiles one loop at a time in a process. So a second process compiles the loops that come late in a run, and the
run then finds them on the disk. If that process fails or falls behind, the run compiles them itself.
"""

import atexit
import subprocess
import sys

import numpy as np

from hsimap._simd.lanes import LANES
from hsimap.accuracy.distance_matching import matched_sets
from hsimap.core.compiling import awaits_compiling
from hsimap.core.grid import Window
from hsimap.core.parallel import running, thread_budget
from hsimap.core.scores import decide
from hsimap.features.projection import Projection
from hsimap.methods.context import smoothing
from hsimap.methods.context.kernel import Kernel
from hsimap.methods.context.small_features import keep_small_features
from hsimap.model.novelty import Novelty


def compile_ahead(threads: int | None) -> None:
    """Start the second process, if this is the first run and it may use a second core."""
    if not awaits_compiling(smoothing.box_filter):
        return
    with running(threads):
        if thread_budget() > 1:
            silent = subprocess.DEVNULL
            # With -P, no file in the user's folder can stand in for a library.
            process = subprocess.Popen([sys.executable, "-P", "-m", __name__], stdout=silent, stderr=silent)
            atexit.register(process.kill)


def compile_late_loops() -> None:
    """Call the loops on tiny arrays of the usual types, in the order in which `classify` needs them."""
    image = np.ones((LANES, LANES, LANES), np.float32)
    pixels = image[0]
    smoothing.smooth(image, (pixels, pixels), smoothing.Scale(1, 1), Window(0, 0, LANES, LANES), image, image)

    kernel, _ = Kernel.with_gram(image, views=np.arange(1), weights=np.ones(1))
    kernel(image)
    Novelty(Projection(pixels[0], pixels), pixels, radius=1.0).of_components(pixels)
    keep_small_features(pixels, pixels, decisive_leads=pixels)
    decide(pixels)

    labels = np.arange(2)
    matched_sets(np.eye(2), np.ones(1), labels, labels, is_testable=labels >= 0, min_training_share=0.5)


if __name__ == "__main__":
    compile_late_loops()
