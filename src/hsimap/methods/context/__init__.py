"""``context``, the default method: a kernel model on each pixel and on its surroundings at four scales.

1. *Reduce.* It takes 32 ``glms-spatial`` features and 32 principal components of the standardised bands, and divides
   each by its standard deviation to the power 0.6 and 0.3. Each layer of a stack has features of its own, and gets the
   share of the variance that best predicts held-out polygons.
2. *Smooth.* The domain transform's normalised convolution smooths the features with (σs, σr) = (2, 4), (6, 6), (16, 8)
   and (40, 12). It stops at edges in the first 10 features. With the features and the components, that gives six views
   of a pixel.
3. *Try each view.* Kernel ridge regression, with the kernel 1 / (1 + d²/median d²), is fitted to one-hot classes. Its
   predictions for held-out polygons have a closed form, and choose the ridge.
4. *Weigh the views* by non-negative least squares on those predictions, shrunk toward the unsmoothed views as far as
   the gain over them could be luck.
5. *Fit the near model,* whose kernel is the weighted sum. Beyond ``centres`` pixels it takes the Nyström form.
6. *Blend it with the far model,* which sees only the components and the smoothing with σs = 6. At d pixels from a label
   the near model counts 0.65 / (1 + (d/3D)⁴), where D is the upper quartile of the distances from a label to another
   polygon. It counts only on the model's own scene, which is known by the values at the labels.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from hsimap.core.cube import Cube
from hsimap.core.model import Run, State
from hsimap.core.scene_sample import SceneSample
from hsimap.core.settings import number
from hsimap.methods.context.model import ContextModel

if TYPE_CHECKING:
    from hsimap.methods.context.learner import ContextLearner


@dataclass(frozen=True)
class Context:
    """The default method: kernel ridge regression on a pixel's spectrum and on its smoothed surroundings.

    ``features`` is the number in each view. At most ``centres`` training pixels serve as the kernel's centres.
    """

    name: ClassVar[str] = "context"
    about: ClassVar[str] = (
        "kernel ridge regression on each spectrum and on its surroundings, smoothed up to edges at four scales, of "
        "which the two widest count only near the labels"
    )
    single_fold: ClassVar[bool] = False
    whole_scene: ClassVar[bool] = False

    features: int = number(32, 1, 256)
    centres: int = number(800, 300, 5000)

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> ContextLearner:
        from hsimap.methods.context.learner import ContextLearner  # loads SciPy, which only fitting needs

        return ContextLearner.of(sample, cube.bands, self.features, self.centres, run.seed)

    def from_state(self, state: State, device: str) -> ContextModel:
        return ContextModel.from_state(state)
