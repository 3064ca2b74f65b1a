"""Finding the factor that brings a library to the scale of a cube, such as from 0–10,000 to 0–1.

Their mean levels cannot tell the factor: a library of roofs is bright, and a scene of forest is dark. So each spectrum
of the library is compared with those of the scene that have its shape, by the spectral angle, which ignores brightness.
The ratio of their brightness is the *measured* factor.

How exact that is depends on how much the brightness varies among spectra of one shape: by 10% in a town, but by 0.5% in
radiance over flat fields, where an error of 2% ruins the map. The *usual* factor between the two units, a power of ten,
is used unless the measured one differs from it by more than that variation explains.
"""

import math
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import Message, setting
from hsimap.core.notes import Note, caution

_MOST_COMPARED_SPECTRA = 500  # of the library
_MATCHES_PER_SPECTRUM = 5  # in the scene
_USUAL_UNITS = np.array([1, 100, 10_000])  # the stored values that usually stand for a reflectance of 1
_BRIGHTEST_REFLECTANCE = 1.6
_TINY = 1e-30  # in place of 0 in a division or a logarithm

# Limits on the spectral angle between the library and the scene, in degrees.
_CLOSE_ANGLE = 3  # below it, they show the same materials
_CAUTION_ANGLE = 10
_REFUSED_ANGLE = 20

# Limits on how many times as large the measured factor is as the usual one, or the other way round.
_LEAST_MISMATCH = 1.005
_DOUBTFUL_MISMATCH = 1.07  # above it, a measured factor that is not used gets a caution
_CLEAR_MISMATCH_IF_NOT_CLOSE = 1.5
_REFUSED_MISMATCH = 2  # where the measured factor is too uncertain to be used
_OTHER_UNIT_MISMATCH = 3  # above it, the units were guessed wrongly

_DEVIATION_TO_ERROR = 1.9  # the standard error of a median is this × the median absolute deviation / √n

_BRIGHTNESS_REMEDY = Message(
    "To compare only the shapes of the spectra, fit with {normalise}.", normalise=setting("brightness", "normalise")
)


@dataclass(frozen=True)
class _Comparison:
    """How the better-matched half of a library compares with the scene.

    ``angle`` is the median spectral angle in degrees. ``ratios`` says for each of those spectra how many times as
    bright its matches in the scene are. ``scene_deviation`` is the median absolute deviation of the logarithm of the
    brightness among the matches of one spectrum.
    """

    angle: float
    ratios: Array
    scene_deviation: float

    @property
    def measured_factor(self) -> float:
        return float(np.median(self.ratios))

    @property
    def least_clear_mismatch(self) -> float:
        """The mismatch from the usual factor that neither natural variation nor three standard errors explain."""
        log_deviations = np.abs(np.log(self.ratios.clip(_TINY) / self.measured_factor))
        deviation = max(np.median(log_deviations), self.scene_deviation)  # a few spectra may agree by chance
        standard_error = _DEVIATION_TO_ERROR * deviation / np.sqrt(len(self.ratios))
        least = _LEAST_MISMATCH if self.angle < _CLOSE_ANGLE else _CLEAR_MISMATCH_IF_NOT_CLOSE
        return float(max(least, np.exp(deviation), np.exp(3 * standard_error)))


def scale_factor(spectra: Array, scene: Array, library: str, cube: str) -> tuple[float, list[Note]]:
    """Return what to multiply a library's ``spectra`` by to match a sample of the ``scene``, and notes.

    Both are (n, bands). ``library`` and ``cube`` are their names, for the messages.
    """
    step = math.ceil(len(spectra) / _MOST_COMPARED_SPECTRA)
    spectra = spectra[::step]
    comparison = _compare(spectra, scene)
    measured = comparison.measured_factor
    if not (comparison.angle <= _REFUSED_ANGLE and measured > 0):
        raise InputError(
            "The spectra of {library} resemble none in {cube}: the closest differ by an angle of {angle:.0f}°. One may "
            "be reflectance, and the other radiance or raw counts. Give both as reflectance, or label the image.",
            library=library,
            cube=cube,
            angle=comparison.angle,
        )

    usual = _likely_unit(scene) / _likely_unit(spectra)
    if _mismatch(measured, usual) > _OTHER_UNIT_MISMATCH:
        usual = 10 ** round(np.log10(measured))
    mismatch = _mismatch(measured, usual)
    is_measured = mismatch > comparison.least_clear_mismatch
    if not is_measured and mismatch > _REFUSED_MISMATCH:
        raise InputError(
            "The scale of {library} is unclear: its spectra are about {ratio:.2g} times as bright as similar ones in "
            "{cube}. Give both as reflectance, from 0 to 1, 100 or 10,000, or add more spectra.",
            library=library,
            ratio=1 / measured,
            cube=cube,
        )

    factor = float(f"{measured:.4g}") if is_measured else float(usual)
    notes = []
    if is_measured:
        finding = "{library}: its values were multiplied by {factor:g}, to the brightness of similar spectra in {cube}."
        notes.append(
            caution(finding, _BRIGHTNESS_REMEDY, audience="analyst", library=library, factor=factor, cube=cube)
        )
    elif factor != 1:
        finding = "{library}: its values were multiplied by {factor:g}, to the scale of {cube}."
        notes.append(Note(finding, library=library, factor=factor, cube=cube))
    if not is_measured and mismatch > _DOUBTFUL_MISMATCH:
        finding = "The brightness of {library} may be {ratio:.3g} times that of {cube}, which is too unsure to correct."
        notes.append(caution(finding, _BRIGHTNESS_REMEDY, library=library, ratio=usual / measured, cube=cube))
    if comparison.angle > _CAUTION_ANGLE:
        notes.append(
            caution(
                "The spectra of {library} match those in {cube} poorly.",
                "The closest differ by a spectral angle of {angle:.0f}°. Check that both are surface reflectance, and "
                "add labels on the image.",
                library=library,
                cube=cube,
                angle=comparison.angle,
            )
        )
    return factor, notes


def _compare(spectra: Array, scene: Array) -> _Comparison:
    """Match each spectrum to the scene. The worse half is dropped, since the scene may lack those materials."""
    brightness = np.linalg.norm(spectra, axis=1).clip(_TINY)
    scene_brightness = np.linalg.norm(scene, axis=1).clip(_TINY)
    cosines = (spectra / brightness[:, None]) @ (scene / scene_brightness[:, None]).T
    angles = np.degrees(np.arccos(cosines.max(axis=1).clip(-1, 1)))
    matches = np.argsort(-cosines, axis=1)[:, :_MATCHES_PER_SPECTRUM]
    matched_brightness = np.median(scene_brightness[matches], axis=1)
    log_deviations = np.abs(np.log(scene_brightness[matches] / matched_brightness[:, None]))
    in_better_half = angles <= np.median(angles)
    return _Comparison(
        angle=float(np.median(angles[in_better_half])),
        ratios=(matched_brightness / brightness)[in_better_half],
        scene_deviation=float(np.median(log_deviations[in_better_half])),
    )


def _likely_unit(spectra: Array) -> float:
    """Return the smallest of the usual units in which the bright values are still a possible reflectance."""
    bright = np.percentile(spectra, 99)
    index = np.searchsorted(_BRIGHTEST_REFLECTANCE * _USUAL_UNITS, bright)
    return float(_USUAL_UNITS[min(index, len(_USUAL_UNITS) - 1)])


def _mismatch(one: float, other: float) -> float:
    """Return how many times as large the larger of two factors is as the smaller."""
    return max(one / other, other / one)
