"""A rough forecast of how long runs will take, which `reproduce` announces before it starts.

Each method has an empirical formula for the seconds that one run takes. The coefficients are seconds on one core of
an AMD EPYC without AVX-512, and mean nothing beyond that. A constant term is the time that a method takes to start.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hsimap.comparison.plan import Job
from hsimap.comparison.shared_reducers import family
from hsimap.core.cube import Cube


class _Cost(NamedTuple):
    """The seconds that a unit of work takes in fitting, and in applying what was fitted."""

    fit: float
    apply: float


#: For the networks that convolve along the spectrum, the unit is one band of one pixel.
_SPECTRAL_NETWORKS = {"sdln": _Cost(1.7e-5, 6e-6), "dbda": _Cost(4.5e-6, 3e-6), "ssrn": _Cost(1.8e-6, 1e-6)}
#: For pResNet, the unit is one pixel of a patch.
_PRESNET = _Cost(2e-5, 1e-5)
#: The seconds that any network spends on a training patch, whatever its size.
_PATCH_OVERHEAD = 2e-3
#: For reducers, the unit is 1,000 pixels.
_SLOW_REDUCERS = {"spp": _Cost(17, 0), "isomap": _Cost(1, 0.2), "lle": _Cost(0.7, 0.1), "le": _Cost(0.7, 0.1)}
_OTHER_REDUCERS = _Cost(0.25, 0)
_MAX_USEFUL_THREADS = 8
_SPEED_UP_EXPONENT = 0.5  # four threads make a run twice as fast

_HOUR = 3600  # seconds
_DAY = 24 * _HOUR


def expected_seconds(jobs: Sequence[Job], cube: Cube, threads: int) -> float:
    """Return the seconds that some jobs on a cube will take in all. A reducer that jobs share is counted once."""
    pixels = cube.grid.rows * cube.grid.columns
    total = sum(_method_seconds(job, pixels, len(cube.bands)) for job in jobs)
    distinct_reducers = {family(job): job.entry.reducer for job in jobs if job.entry.reducer}
    for reducer in distinct_reducers.values():
        total += _reducer_seconds(reducer.name, reducer.settings["max_samples"], pixels)
    speed_up: float = min(threads, _MAX_USEFUL_THREADS) ** _SPEED_UP_EXPONENT
    return total / speed_up


def _reducer_seconds(name: str, fitted_pixels: int, pixels: int) -> float:
    """Return the seconds that one core takes to fit a reducer on a sample, and to apply it to the whole scene."""
    cost = _SLOW_REDUCERS.get(name, _OTHER_REDUCERS)
    growth = 1.5 if name == "spp" else 1  # SPP codes each pixel by all the others
    fitting: float = cost.fit * (fitted_pixels / 1000) ** growth
    return 0.5 + fitting + cost.apply * pixels / 1000


def _method_seconds(job: Job, pixels: int, bands: int) -> float:
    """Return the seconds that one core takes to train a job's method, and to map a scene with so many pixels."""
    name = job.entry.method.name
    settings: dict[str, Any] = job.entry.settings
    labels = len(job.split.train)
    features = settings.get("dims") or bands
    patch_area = settings.get("patch", 1) ** 2
    if name in _SPECTRAL_NETWORKS:
        cost = _SPECTRAL_NETWORKS[name]
        patches_trained = settings["epochs"] * labels
        seconds_per_patch = _PATCH_OVERHEAD + cost.fit * patch_area * features
        mapping = cost.apply * pixels * features
        return 1 + patches_trained * seconds_per_patch + mapping
    if name == "presnet":
        patches_trained = settings["epochs"] * labels
        seconds_per_patch = _PATCH_OVERHEAD + _PRESNET.fit * patch_area
        mapping = _PRESNET.apply * pixels * patch_area
        return patches_trained * seconds_per_patch + mapping
    if name == "sdln-lite":
        steps = settings["epochs"] * labels / settings["batch"] if settings["epochs"] else settings["steps"]
        seconds_per_step = 0.012 + 2.4e-4 * patch_area
        return 2 + steps * seconds_per_step
    if name == "mdgcn":  # its graph joins every pair of superpixels
        seconds_per_step = 0.145 * (settings["superpixels"] / 1500) ** 2
        return 3 + settings["steps"] * seconds_per_step
    if name == "svm":
        return _svm_seconds(labels, pixels, features, is_tuned=not settings["c"])
    if name == "context":
        seconds_per_pixel = 1.5e-4
        return 1 + seconds_per_pixel * pixels
    return 1


def _svm_seconds(labels: int, pixels: int, features: int, is_tuned: bool) -> float:
    """Return an SVM's seconds. Unless its penalty C is given, it is tuned by a grid search on up to 1,000 labels."""
    grid_search: float = 7 * min(labels / 1000, 1) ** 1.5 if is_tuned else 0
    # Training compares each label with every other, and mapping compares it with every pixel.
    slowdown_by_features = 1 + features / 150
    training = 2.5e-8 * labels**2 * slowdown_by_features
    mapping = 1e-8 * labels * pixels * slowdown_by_features
    return 0.3 + grid_search + training + mapping


def in_words(seconds: float) -> str:
    """Write a duration roughly, in a unit that suits it.

    >>> in_words(20), in_words(1000), in_words(20_000), in_words(3e6)
    ('a minute or less', 'about 17 minutes', 'about 5.6 hours', 'about 35 days')
    """
    if seconds >= 3 * _DAY:
        return f"about {_two_digits(seconds / _DAY)} days"
    if seconds >= 1.5 * _HOUR:
        return f"about {_two_digits(seconds / _HOUR)} hours"
    if seconds >= 90:
        return f"about {seconds / 60:.0f} minutes"
    return "about a minute" if seconds > 60 else "a minute or less"


def _two_digits(number: float) -> str:
    """Round to two significant digits, and write 120 rather than 1.2e+02."""
    rounded = float(f"{number:.2g}")
    return f"{rounded:g}"
