"""How the method ``context`` keeps a pond, a clearing or a road that its smoothing would erase.

The *spectral model* is a kernel ridge regression that sees only a pixel's own principal components. A class's *lead* is
how far it scores there above the class that the surroundings favour. A lead near 1 is as clear as a spectrum can be.

Each class's score rises by (lead / decisive lead)⁴. So noise changes nothing, and a clear spectrum takes the pixel even
from surroundings that are sure. The *decisive lead* is 0.8 for two classes that the labels show to be distinct. It is
more where labels of the one class often look like the other, as with two kinds of maize.

All scores are then shrunk by the largest lead. That leaves the winner as it is, and lowers the confidence wherever
spectrum and surroundings disagree.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.groups import can_hold_out
from hsimap.core.model import State
from hsimap.methods.context.kernel import Kernel, with_fewer_centres
from hsimap.methods.context.ridge import group_batches, held_out_predictions
from hsimap.methods.context.views import COMPONENTS_VIEW

SPECTRAL_RIDGE = 0.3
#: The kernel's width, as a share of the median squared distance between the labels.
_RELATIVE_WIDTH = 0.5
_CENTRES = 64
_CENTRES_PER_CLASS = 8  # if that makes more

_LEAST_DECISIVE_LEAD = 0.8
#: The decisive lead grows by this share of the lead that the other class reaches among held-out labels.
_GROWTH = 0.6
#: At this lead the scores are halved.
_HALVING_LEAD = np.float32(0.4)


@dataclass(frozen=True)
class HeldOutLeads:
    """How far each class leads the labelled one when a label is held out, summed over the labels of each class.

    The labelled classes run down the rows. ``counts`` is (classes, 1), and the two sums are (classes, classes).
    """

    counts: Array
    sums: Array
    sums_of_squares: Array

    @classmethod
    def of(cls, held_out_scores: Array, targets: Array) -> HeldOutLeads:
        """Sum up some labels, given the spectral model's scores for them and their one-hot targets."""
        leads = held_out_scores - (held_out_scores * targets).sum(axis=1, keepdims=True)
        return cls(targets.sum(axis=0)[:, None], targets.T @ leads, targets.T @ leads**2)

    def __sub__(self, some: HeldOutLeads) -> HeldOutLeads:
        return HeldOutLeads(
            self.counts - some.counts, self.sums - some.sums, self.sums_of_squares - some.sums_of_squares
        )

    @property
    def decisive_leads(self) -> Array:
        """For each class of the surroundings, the decisive lead of each other class: (classes, classes)."""
        means = self.sums / self.counts.clip(1)
        variances = (self.sums_of_squares / self.counts.clip(1) - means**2).clip(0)
        high_leads = means + 2 * np.sqrt(variances)  # nearly all the labels stay below these
        return (_LEAST_DECISIVE_LEAD + _GROWTH * high_leads.clip(0)).astype(np.float32)


@dataclass(frozen=True)
class SpectralModel:
    """Kernel ridge regression on a pixel's own spectrum. The coefficients are (centres, classes)."""

    kernel: Kernel
    coefficients: Array
    decisive_leads: Array

    @classmethod
    def fit(cls, pixels: Array, targets: Array, groups: Array) -> SpectralModel:
        """Fit to (n, views, features) pixels, their one-hot targets and their groups."""
        kernel, coefficients, gram = spectral_regression(pixels, targets)
        # Whole groups are held out, but a class's only group can only be held out pixel by pixel.
        own_groups = groups.max() + 1 + np.arange(len(groups))
        held_out_groups = np.where(can_hold_out(targets.argmax(axis=1), groups), groups, own_groups)
        held_out_scores = held_out_predictions(gram, SPECTRAL_RIDGE, targets, group_batches(held_out_groups))
        return cls(kernel, coefficients, HeldOutLeads.of(held_out_scores, targets).decisive_leads)

    def state(self) -> dict[str, Array]:
        return self.kernel.state() | {"coefficients": self.coefficients, "decisive_leads": self.decisive_leads}

    @classmethod
    def from_state(cls, state: State) -> SpectralModel:
        decisive_leads = state.take("decisive_leads", np.float32, "classes", "classes")
        if decisive_leads.min() <= 0:
            raise ValueError("its decisive leads are out of range")
        coefficients = state.take("coefficients", np.float32, "centres", "classes")
        return cls(Kernel.from_state(state), coefficients, decisive_leads)


def spectral_regression(pixels: Array, targets: Array) -> tuple[Kernel, Array, Array]:
    """The spectral model's kernel of a few centres, their coefficients, and the Gram matrix of all the pixels."""
    kernel, gram = Kernel.with_gram(pixels, np.array([COMPONENTS_VIEW]), np.ones(1), _RELATIVE_WIDTH)
    coefficients = np.linalg.solve(gram + SPECTRAL_RIDGE * np.eye(len(gram)), targets)
    max_centres = max(_CENTRES, _CENTRES_PER_CLASS * targets.shape[1])
    kernel, coefficients = with_fewer_centres(kernel, gram, coefficients, max_centres)
    return kernel, coefficients, gram


def keep_small_features(scores: Array, spectral_scores: Array, decisive_leads: Array) -> Array:
    """Combine the scores of the surroundings with the spectral model's. The classes run along the last axis.

    The first array may be overwritten. Here the surroundings favour class 0. A slight doubt leaves the pixel with a
    smaller margin, and a clear spectrum takes it:

    >>> surroundings = np.array([[0.8, 0.2], [0.8, 0.2], [0.8, 0.2]])
    >>> spectral = np.array([[0.9, 0.1], [0.3, 0.7], [0.0, 1.0]])
    >>> keep_small_features(surroundings, spectral, np.full((2, 2), 0.8)).astype(float).round(1).tolist()
    [[0.8, 0.2], [0.4, 0.1], [0.1, 0.4]]
    """
    class_count = scores.shape[-1]
    combined = np.ascontiguousarray(scores, np.float32).reshape(-1, class_count)
    spectral_scores = np.ascontiguousarray(spectral_scores, np.float32).reshape(-1, class_count)
    _combine(combined, spectral_scores, (1 / decisive_leads).astype(np.float32))
    return combined.reshape(scores.shape)


@compiled(error_model="numpy")
def _combine(scores: Array, spectral_scores: Array, inverse_decisive_leads: Array) -> None:
    class_count = scores.shape[1]
    for pixel in range(len(scores)):
        favoured = 0
        best = scores[pixel, 0]
        best_spectral = spectral_scores[pixel, 0]
        for index in range(1, class_count):
            # Conditional expressions compile without branches, which the processor would often mispredict.
            wins = scores[pixel, index] > best
            favoured = index if wins else favoured
            best = scores[pixel, index] if wins else best
            spectral = spectral_scores[pixel, index]
            best_spectral = spectral if spectral > best_spectral else best_spectral
        largest_lead = best_spectral - spectral_scores[pixel, favoured]
        if largest_lead > 0:  # false at nodata too
            halvings = largest_lead / _HALVING_LEAD
            shrinkage = np.float32(1) / (np.float32(1) + halvings * halvings)
            favoured_spectral = spectral_scores[pixel, favoured]
            for index in range(class_count):
                lead = (spectral_scores[pixel, index] - favoured_spectral) * inverse_decisive_leads[favoured, index]
                squared = lead * lead if lead > 0 else np.float32(0)
                scores[pixel, index] = shrinkage * (scores[pixel, index] + squared * squared)
