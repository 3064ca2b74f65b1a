"""Bringing a new cube to the bands and the scale that a model was trained on, or refusing it."""

from hsimap.core.band_matching import with_bands
from hsimap.core.cube import Bands, Cube, CubeView
from hsimap.core.errors import InputError
from hsimap.core.messages import Command, Option, listing
from hsimap.core.notes import Note, caution
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.io.stacks.stack import with_quality_bands
from hsimap.model.classifier import Classifier
from hsimap.model.preprocessing import with_brightness
from hsimap.model.scale import divided_by

#: Pixels that are this many times as large or as small as the model's get a caution.
_PIXEL_SIZE_RATIO = 1.5


def as_trained(cube: Cube, classifier: Classifier, gain: float | None = None) -> tuple[Cube, list[Note]]:
    """Return the cube with just the model's bands, in the model's order and on its scale, and notes.

    A ``gain`` states how much brighter the cube is than the model's scene, so that nothing is estimated.
    If the cube is the model's own scene or a part of it, its ``corner`` says where in that scene it begins.
    """
    notes = _pixel_size_notes(cube, classifier)

    def adapted(line: Cube) -> Cube:
        _check_quantity(line, classifier)
        line, quality_notes = _with_any_trained_quality_bands(line, classifier.bands)
        notes.extend(quality_notes)
        line, band_notes = with_bands(line, classifier.bands, "the model")
        notes.extend(classifier.scene.check_measurements(line, classifier.seed))
        line, scale_notes = _on_trained_scale(line, classifier, gain)
        notes.extend(scale_notes)
        notes.extend(band_notes)
        return CubeView(line)  # a view of our own, on which to set the corner

    matched = cube.through(adapted)
    landmarks = classifier.landmarks
    brightness = classifier.preprocessing.brightness
    matched.corner = landmarks.corner_of(with_brightness(matched, brightness)) if landmarks else None
    return matched, notes


def _with_any_trained_quality_bands(cube: Cube, trained: Bands) -> tuple[Cube, list[Note]]:
    """Bring back the bands that a satellite's rules left out, such as ``SCL``, if the model was fitted on them."""
    lacking = _named_bands(trained) - _named_bands(cube.bands)
    if not lacking or cube.bands.stored != trained.stored:
        return cube, []
    undecoded = with_quality_bands(cube)
    if not lacking <= _named_bands(undecoded.bands):
        return cube, []
    note = caution(
        "The model was fitted on {names} as data. So {cube} is read in that way after all, and clouds are not masked.",
        "Fit again to have them masked.",
        names=listing(name for _, name in sorted(lacking)),
        cube=cube.name,
    )
    return undecoded, [note]


def _named_bands(bands: Bands) -> set[tuple[int, str]]:
    """Return the number and the name of each band that has a name."""
    return {(number, name) for number, name in zip(bands.used, bands.names or (), strict=False) if name}


def _on_trained_scale(cube: Cube, classifier: Classifier, gain: float | None) -> tuple[Cube, list[Note]]:
    """Undo the gain that the user states. Without one, estimate it if the model asks for that."""
    if gain is None and classifier.preprocessing.brightness == "keep" and not cube.reduced:
        return classifier.scene.adopt(cube, classifier.seed)
    if gain is None or gain == 1:
        return cube, []
    if cube.reduced or not any(layer.is_spectrum for layer in cube.bands.layers):
        raise InputError(
            "{cube} holds no spectra, so it has no brightness to correct. Leave out {gain}.",
            cube=cube.name,
            gain=Option("gain"),
        )
    finding = "The spectra of {cube} were stated to be {gain:g} times those of {scene}, and were divided by that."
    return divided_by(cube, gain), [Note(finding, cube=cube.name, gain=gain, scene=classifier.scene.name)]


def _check_quantity(cube: Cube, classifier: Classifier) -> None:
    """Refuse radiance for a model of reflectance, the reverse, and the features of another fit of a reducer."""
    if cube.reduced and cube.bands.reducer != classifier.bands.reducer:
        raise InputError(
            "{cube} holds other features than the model was fitted on: each {reduce} finds its own. Fit with "
            "{classify} on the bands, and give {predict} the bands too.",
            cube=cube.name,
            reduce=Command("reduce"),
            classify=Command("classify", Option("reduce")),
            predict=Command("predict"),
        )
    is_format_1 = classifier.scene.labelled_only
    if is_format_1:  # such a model does not state its quantity, so the spectra alone decide
        return
    found = cube.bands.quantity
    trained = classifier.bands.quantity
    if found not in (None, trained or "reflectance"):
        raise InputError(
            "{cube} holds {found}, and the model {was}. No scale turns one into the other. Give the {wanted} product, "
            "or fit a model on this one with {classify}.",
            cube=cube.name,
            found=found,
            was=f"was fitted on {trained}" if trained else "was not fitted on radiance",
            wanted=trained or "reflectance",
            classify=Command("classify"),
        )


def _pixel_size_notes(cube: Cube, classifier: Classifier) -> list[Note]:
    trained = classifier.pixel_metres
    found = pixel_metres(cube.grid)
    if not (found and trained) or max(found / trained, trained / found) < _PIXEL_SIZE_RATIO:
        return []
    surroundings = ", and the surroundings that it looks at cover another distance" if classifier.model.reach else ""
    return [
        caution(
            "Expect a worse map: the model was fitted on pixels of {trained:.3g} m, and those of {cube} are "
            "{found:.3g} m. Its classes mix differently at that pixel size{surroundings}.",
            "Resample the cube to {trained:.3g} m, or fit a model on it.",
            trained=trained,
            found=found,
            cube=cube.name,
            surroundings=surroundings,
        )
    ]
