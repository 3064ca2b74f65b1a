"""A map of what changed between two dates.

Subtracting two maps would report every error of either as a change. So the spectra are asked first, and a pixel gets a
transition only if its spectra changed and the two maps differ.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.usable_labels import subsample_labels, usable_labels
from hsimap.areas.estimators import MIN_POINTS_PER_STRATUM
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data, pick_bands
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE
from hsimap.core.labels import Labels
from hsimap.core.messages import Option
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Run
from hsimap.core.notes import Note, by_level, caution
from hsimap.core.parallel import Progress, running
from hsimap.core.scene_sample import sample_scene
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.cubes import CubeSource
from hsimap.io.given_bands import RgbSource, rgb_bands
from hsimap.io.given_colours import ColourSource, with_map_colours
from hsimap.io.labels.opening import LabelSource, open_labels
from hsimap.io.mosaics import as_one_image, open_mosaic
from hsimap.io.stacks.stack import Stack
from hsimap.io.user_masks import MaskSource
from hsimap.io.zone_files import ZoneSource, open_zones
from hsimap.mapping.cleaning import min_patch_pixels
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.mapping.tiles import check_tile, map_scene
from hsimap.methods.context import Context
from hsimap.model.classifier import Classifier
from hsimap.model.library import on_shared_bands
from hsimap.model.pipeline import Pipeline, make_pipeline
from hsimap.model.prepared_scene import PreparedScene
from hsimap.report.page import backdrop_of
from hsimap.report.pictures import preview, stretched
from hsimap.results.change import Change
from hsimap.results.class_table import count_classes
from hsimap.results.provenance import Provenance
from hsimap.results.result import Result, SavedMaterials, with_figure_notes, with_zones
from hsimap.workflows.change_detection.alteration import Alteration, fit_alteration, map_magnitude
from hsimap.workflows.change_detection.later_classes import later_classes
from hsimap.workflows.change_detection.later_training import as_spectra, later_training
from hsimap.workflows.change_detection.registration import check_registration, on_earlier_grid
from hsimap.workflows.change_detection.transitions import (
    change_map,
    check_date_classes,
    checked_colours,
    colours_among,
    date_maps,
    pairs_of,
)
from hsimap.workflows.classify_inputs import ClassifyInputs, open_inputs
from hsimap.workflows.new_result import with_cube_and_area

_AFFORDABLE_POINTS = 600
#: A caution is due if more than this share of the ground whose spectra changed is unlike every later label.
_MUCH_NOVEL = 0.4


def change(
    earlier: CubeSource | Sequence[CubeSource],
    later: CubeSource | Sequence[CubeSource],
    labels: LabelSource,
    method: Any = "context",
    *,
    later_labels: LabelSource | None = None,
    transitions: int = 40,
    settings: Mapping[str, object] | None = None,
    field: str | None = None,
    area: MaskSource | None = None,
    min_area: str | None = None,
    zones: ZoneSource | None = None,
    zone_field: str | None = None,
    colours: ColourSource | None = None,
    rgb: RgbSource | None = None,
    title: str | None = None,
    aligned: bool = False,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    tile: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Map what changed between two dates, and from which class to which.

    The spectra are compared first, in a way that no gain or offset affects. A pixel gets a transition, such as
    ``forest to cleared``, only if they changed and the maps of the two dates differ. Otherwise it keeps its earlier
    class. A pixel that is nodata or cloud on either date is not mapped.

    Parameters
    ----------
    earlier, later
        Each is what `classify` takes as its cube. The later may have other bands, and is put on the earlier's grid.
    labels
        The classes on the earlier date. Those on unchanged ground also train the map of the later date.
    method, settings
        The classifier of both dates, as in `classify`.
    later_labels
        Further labels, for the later date alone. Give them for any class that is new then.
    transitions
        How many of the largest transitions get a class of their own. The others are pooled by the class that they come
        from, as ``forest to other classes``. With 0, that is all the forest that was lost.
    field
        The class column, where ``labels`` or ``later_labels`` is the path of a vector file.
    area, min_area, zones, zone_field, title
        As in `classify`. A change that is smaller than ``min_area`` is left out.
    colours
        As in `classify`, for the classes of the dates and for transitions, such as ``forest to cleared``.
    rgb
        As in `classify`, for both dates. Band numbers are each image's own.
    aligned
        Declares that the cubes line up, so that they are not checked for a shift.
    seed, device, threads, tile, progress
        As in `classify`.

    Returns
    -------
    Result
        Its classes are the unchanged ones and the transitions. ``changed`` is true at the pixels with a transition,
        and ``change`` has the map of each date, the magnitude and the from-and-to table. It has no accuracy until
        `sample` and `assess` measure it.

    References
    ----------
    Nielsen (2007). The regularized iteratively reweighted MAD method for change detection in multi- and hyperspectral
    data. IEEE Transactions on Image Processing 16, 463–478.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> earlier = rng.normal(5, 0.1, (30, 30, 8))
    >>> earlier[:, 15:, :4] += 1
    >>> later = 2 * earlier + rng.normal(0, 0.05, earlier.shape)
    >>> later[2:6, 5:10, :4] += 2
    >>> labels = np.zeros((30, 30), int)
    >>> labels[::5, 1], labels[::5, 26] = 1, 2
    >>> result = change(earlier, later, labels)
    >>> [(entry.name, entry.mapped_pixels) for entry in result.classes]
    [('1', 430), ('2', 450), ('1 to 2', 20)]
    >>> bool(result.changed[2:6, 5:10].all())
    True
    """
    pipeline = replace(make_pipeline(method, None, settings), min_area=MinimumArea.parse(min_area))
    check_tile(tile)
    if transitions < 0:
        raise InputError("{option} must be 0 or more, not {count}.", option=Option("transitions"), count=transitions)
    run = Run(seed, device)
    with running(threads, progress):
        # Open and check every input first, so that a faulty one is refused before any long work.
        earlier = as_one_image(open_mosaic(earlier))
        later = on_earlier_grid(as_one_image(open_mosaic(later)), earlier)
        inputs = open_inputs(earlier, labels, field, None, None, area, None, rgb=rgb)
        later_bands = rgb_bands(later, rgb)
        given = None
        if later_labels is not None:
            given = usable_labels(open_labels(later_labels, later, field), later).matched_to(inputs.labels.legend)
        legend = inputs.labels.legend if given is None else given.legend
        check_date_classes(legend)
        given_colours = checked_colours(legend, colours)
        legend = with_map_colours(legend, colours_among(legend, given_colours))
        zoning = open_zones(zones, zone_field, earlier.name, earlier.grid)
        patch_pixels = min_patch_pixels(pipeline.min_area, earlier.grid)

        alteration, magnitude, notes = _compare_spectra(earlier, later, inputs.area.inside, aligned, seed, tile)
        is_mapped = ~np.isnan(magnitude)
        if inputs.area.inside is not None:
            is_mapped &= inputs.area.inside
        has_altered = is_mapped & (magnitude > alteration.threshold)

        # The later date is mapped only where its spectra changed, since all other ground keeps its earlier class.
        first = _map_date(earlier, inputs.labels, is_mapped, pipeline, run, tile)
        training = later_training(inputs.labels, given, first.map, magnitude <= alteration.threshold, seed)
        later_ground = has_altered if has_altered.any() else is_mapped
        second = _map_date(later, training, later_ground, replace(pipeline, min_area=None), run, tile, is_later=True)

        new_classes = later_classes(first.map.ids, second.map, second.classifier.legend, has_altered)
        pairs = pairs_of(first.map.ids, new_classes, legend, patch_pixels)
        mapped = change_map(pairs, earlier.grid, legend, len(inputs.labels.legend), transitions)
        map_legend = with_map_colours(mapped.legend, colours_among(mapped.legend, given_colours))
        earlier_ids, later_ids = date_maps(pairs, legend)
        magnitude[~is_mapped] = np.nan
        novel = np.where(has_altered & (second.map.novel == 1), np.uint8(1), first.map.novel)
        is_novelty_known = first.classifier.novelty is not None
        pixels_to_map = is_mapped.size if inputs.area.inside is None else np.count_nonzero(inputs.area.inside)
        notes += _new_cover_cautions(second.map.novel[has_altered])
        earlier_picture = stretched(first.map.colours) if inputs.chosen_preview is None else inputs.chosen_preview
        later_picture = preview(later, later_bands) if later_bands else stretched(second.map.colours)
        shown_labels = replace(inputs.labels, legend=legend[: len(inputs.labels.legend)])
        result = Result(
            map=mapped.ids,
            confidence=np.full(earlier.grid.shape, NO_CONFIDENCE, np.uint8),
            unlike=novel,
            grid=earlier.grid,
            accuracy=Accuracy(),
            classes=count_classes(mapped.ids, novel if is_novelty_known else None, earlier.grid, map_legend),
            notes=by_level([*notes, *first.notes, *second.notes, *inputs.area.notes]),
            unmapped_share=float(1 - np.count_nonzero(mapped.ids) / pixels_to_map),
            feature_problems=(*inputs.feature_problems, *(() if given is None else given.feature_problems())),
            provenance=_provenance(earlier, later, inputs, given),
            description=first.classifier.description,
            bands=first.classifier.bands,
            title=title,
            change=Change(
                legend=legend,
                table=mapped.table,
                members=mapped.members,
                threshold=alteration.threshold,
                is_widespread=alteration.is_trimmed,
                earlier=earlier_ids,
                later=later_ids,
                magnitude=magnitude,
            ),
            materials=SavedMaterials(backdrop=backdrop_of(earlier_picture, shown_labels, later=later_picture)),
        )
        return with_zones(with_figure_notes(result, _sample_size_notes(result)), zoning)


def _compare_spectra(
    earlier: Cube, later: Cube, inside: Array | None, aligned: bool, seed: int, tile: int | None
) -> tuple[Alteration, Array, list[Note]]:
    """Check that the dates go together, fit the detector of change, and return it with its magnitude and any notes."""
    both_dates = Stack(earlier, [later])
    _refuse_without_shared_data(both_dates, earlier, later, inside)
    sample = sample_scene(both_dates, seed)
    alteration = fit_alteration(sample, earlier.bands, later.bands, seed)
    notes = list(both_dates.notes)
    if not aligned:
        notes += check_registration(earlier, later, both_dates, alteration.components, sample.positions, sample.spectra)
    if alteration.is_trimmed:
        notes.append(_WIDESPREAD)
    return alteration, map_magnitude(alteration, both_dates, tile), notes


def _refuse_without_shared_data(both_dates: Cube, earlier: Cube, later: Cube, inside: Array | None) -> None:
    first_band = pick_bands(both_dates, [0])
    for window in both_dates.grid.window.tiles(TILE // 4, TILE):
        is_wanted = np.True_ if inside is None else inside[window.slices]
        if is_wanted.any() and (is_wanted & has_data(first_band.read(window))).any():
            return
    raise InputError(
        "{earlier} and {later} do not overlap in any pixel{where} that has data on both dates. Check that both show "
        "the same ground, and their nodata and clouds.",
        earlier=earlier.name,
        later=later.name,
        where="" if inside is None else " of the area",
    )


@dataclass(frozen=True)
class _MappedDate:
    """The map of one date, which still has its margins, with the classifier that made it and the notes on both."""

    map: MappedWindow
    classifier: Classifier
    notes: tuple[Note, ...]


def _map_date(
    cube: Cube, labels: Labels, ground: Array, pipeline: Pipeline, run: Run, tile: int | None, is_later: bool = False
) -> _MappedDate:
    cube, labels = on_shared_bands(cube, labels, run.seed)
    scene = PreparedScene(pipeline, cube, run, labels.positions)
    training = subsample_labels(labels, run.seed)
    if is_later and isinstance(pipeline.method, Context) and len(training):
        training = as_spectra(training, scene.cube, run.seed)
    classifier = scene.fit(training)
    mapped = map_scene(classifier, scene.cube, tile, ground, probabilities=is_later)  # which keeps the gap codes
    return _MappedDate(mapped, classifier, (*training.notes, *scene.notes))


def _provenance(earlier: Cube, later: Cube, inputs: ClassifyInputs, given: Labels | None) -> Provenance:
    all_labels = [inputs.labels] if given is None else [inputs.labels, given]
    provenance = Provenance(
        made_by="change",
        inputs=replace(inputs.names, later=later.name, later_labels=None if given is None else given.name),
        training_pixels=np.unique(np.vstack([labels.positions for labels in all_labels]), axis=0),
        lists_all_training=True,
        files=(*later.files, *(file for labels in all_labels for file in labels.files)),
    )
    return with_cube_and_area(provenance, earlier, inputs.area)


def _new_cover_cautions(novel_where_altered: Array) -> list[Note]:
    """Caution if the ground whose spectra changed often looks like no class, as it does if it has a new cover."""
    share = np.count_nonzero(novel_where_altered == 1) / max(len(novel_where_altered), 1)
    if share <= _MUCH_NOVEL:
        return []
    note = caution(
        "{share:.0%} of the ground whose spectra changed is unlike anything labelled on the later date. It was given "
        "the most similar class, so some transitions may be wrong or missed.",
        "If it is a new cover, label that in {later_labels}. If it is cloud, mask it.",
        share=share,
        later_labels=Option("later_labels"),
    )
    return [note]


def _sample_size_notes(result: Result) -> list[Note]:
    points = sum(min(entry.mapped_pixels, MIN_POINTS_PER_STRATUM) for entry in result.classes)
    if points <= _AFFORDABLE_POINTS:
        return []
    note = Note(
        "The map has {classes} classes, so a sample needs at least {points:,} points.",
        "For a smaller one, pool the rare transitions, as with {transitions}.",
        audience="analyst",
        classes=len(result.classes),
        points=points,
        transitions=Option("transitions", 5),
    )
    return [note]


_WIDESPREAD = Note(
    "The spectra of much of the scene have changed, so the dates were matched on the ground that is most alike on both."
)
