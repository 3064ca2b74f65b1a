"""``context``, the default method: kernel ridge regression on each pixel and on its surroundings at four scales.

1. *Reduce.* Each standardised spectrum is reduced twice: to 32 ``glms-spatial`` features, and to 32 principal
   components. Both are partly whitened: a feature is divided by its standard deviation to the power 0.6, and a
   component by its own to the power 0.3. In a stack each layer is reduced by itself, and is then scaled to the share of
   the variance that best predicts held-out polygons.
2. *Smooth.* The features are smoothed by an edge-preserving filter, the domain transform's normalised convolution, with
   (σs, σr) = (2, 4), (6, 6), (16, 8) and (40, 12). Edges are found in the first 10 features. A pixel now has six
   *views*: its features, its principal components, and its features at each of the four scales.
3. *Try each view.* Kernel ridge regression, with the kernel 1 / (1 + d²/median d²), is fitted to one-hot classes. Its
   predictions for held-out polygons have a closed form, and the ridge with the least held-out error is chosen.
4. *Weigh the views* by non-negative least squares on those predictions. The weights are shrunk toward the two
   unsmoothed views, the more so the likelier it is that the gain from smoothing is luck.
5. *Fit the near model,* whose kernel is the weighted sum of the views' kernels. With more training pixels than
   ``centres``, it uses the Nyström approximation.
6. *Blend it with the far model,* which sees only the principal components and the smoothing with σs = 6. At d pixels
   from the nearest label the near model has the weight 0.65 / (1 + (d/3D)⁴), where D is the upper quartile of the
   distances from a label to the nearest other polygon. The far model alone maps any scene but the training scene, which
   is recognised by its values at the labels.
7. *Keep small features.* Where a third model, which sees only the pixel's own principal components, clearly says
   otherwise, it decides: see `small_features.py`.

With a random sample, the near model alone maps the sampled ground, and steps 3 to 5 differ: see `with_sample.py`.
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

    ``features`` is the number of features in each view. At most ``centres`` training pixels serve as the kernel's
    centres.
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
