"""Mapping a scene with a model that was fitted before."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path

import numpy as np

from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.merging import MergeSource
from hsimap.core.messages import Command, File, Message, Option, listing
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Run
from hsimap.core.notes import Note, caution
from hsimap.core.parallel import Progress, running
from hsimap.core.plots import PlotGrid
from hsimap.io.cubes import CubeSource
from hsimap.io.given_bands import RgbSource, rgb_bands
from hsimap.io.given_colours import ColourSource, coloured_merge
from hsimap.io.mosaics import as_one_image, is_nearly_empty, open_mosaic, refuse_stray_plots
from hsimap.io.outputs.replacing import files_among
from hsimap.io.user_masks import MaskSource, open_area
from hsimap.io.zone_files import ZoneSource, open_zones
from hsimap.mapping.cluster import Cluster, connected
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.mapping.tiles import check_tile, map_scene
from hsimap.model.another_scene import as_trained
from hsimap.model.classifier import Classifier
from hsimap.model.file import model_file, open_model
from hsimap.report.pictures import preview
from hsimap.results.provenance import InputNames, Provenance
from hsimap.results.result import Result, with_zones
from hsimap.workflows.new_result import new_result

ModelSource = Result | Classifier | str | Path
_MOSTLY_NOVEL = 0.4  # as a share of the map
_OTHER_LEGEND = caution(
    "The confidence was calibrated on the model's own classes, so it is too low for classes merged since, and too "
    "high for those divided since.",
    "Give the same {merge} to {classify} for a confidence that fits.",
    audience="analyst",
    merge=Option("merge"),
    classify=Command("classify"),
)


def predict(
    model: ModelSource,
    cube: CubeSource | Sequence[CubeSource],
    *,
    gain: float | None = None,
    area: MaskSource | None = None,
    merge: MergeSource | None = None,
    min_area: str | None = None,
    probabilities: bool = False,
    zones: ZoneSource | None = None,
    zone_field: str | None = None,
    colours: ColourSource | None = None,
    rgb: RgbSource | None = None,
    title: str | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    tile: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Map a cube with a model that was fitted before, on this scene or another.

    The cube's bands are matched to the model's by wavelength, and its values are brought to the model's scale.

    Parameters
    ----------
    model
        A `Result`, a `Classifier`, a ``model.hsimap`` file, or the folder of a result.
    cube
        Anything that `open_cube` takes. A list of cubes gives one mosaic; `predict_all` gives a map for each.
    gain
        How much brighter the cube is than the model's scene: its spectra are divided by this. 1 turns the correction
        off. Without it, the gain is estimated.
    scheduler
        The address of a Dask scheduler, whose workers then map the tiles.
    merge, min_area
        As for `classify`, in place of the model's own. ``{}`` and ``"0"`` turn those off.
    area, probabilities, zones, zone_field, colours, rgb, title, device, threads, tile, progress
        As for `classify`.

    Returns
    -------
    Result
        With no accuracy, since that of the model's own scene does not carry over. Measure it with `sample`.

    Notes
    -----
    Bands within 1 nm are the same. Others are interpolated, if the nearest lies within 1.1 times the coarser sensor's
    spacing and 15 nm. Stacked files are paired by name, and otherwise in order.

    The model remembers about 2,000 spectra of its scene, and seeks the gain and offset that bring the new ones nearest
    to those. It undoes them, with a caution, only if they fit far better than other ground would explain. A gain that
    is in doubt is left alone with a caution, or refused if it is over 1.3 either way. A height is never rescaled.
    Pixels over 1.5 times as large or as small get a caution, as does a map that is over 40% novel.

    Examples
    --------
    >>> import hsimap
    >>> labels = np.zeros((145, 145), int)
    >>> labels[10, 10], labels[120, 100] = 1, 2
    >>> fitted = hsimap.classify("indian-pines", labels, "forest")
    >>> darker = 0.6 * hsimap.open_cube("indian-pines").read()
    >>> bool(np.mean(predict(fitted, darker).map == fitted.map) > 0.99)
    True
    """
    with (
        running(threads, progress),
        mapping_with(model, area, scheduler, device, tile, merge, min_area, probabilities, gain, colours) as mapper,
    ):
        cube = open_mosaic(cube)
        refuse_stray_plots(cube.grid, labelled=None)
        if _was_fitted_on_the_ground(mapper.classifier, cube.grid):
            cube = as_one_image(cube)
        zoning = open_zones(zones, zone_field, cube.name, cube.grid)
        return replace(with_zones(mapper(cube, rgb), zoning), title=title)


def _was_fitted_on_the_ground(classifier: Classifier, grid: Grid) -> bool:
    """Whether a model knows these plots as one mostly empty image, which is how hsimap 0.2 laid them out."""
    if not (isinstance(grid, PlotGrid) and classifier.landmarks):
        return False
    has_its_transform = classifier.landmarks.transform.tolist() == list(grid.ground.transform or ())[:6]
    return has_its_transform and not is_nearly_empty(grid)


@dataclass(frozen=True)
class Mapper:
    """A model that is ready to map one cube after another. ``files`` are those of the model and the area."""

    classifier: Classifier
    name: str
    area: MaskSource | None
    tile: int | None
    files: tuple[Path, ...]
    probabilities: bool
    gain: float | None
    notes: tuple[Note, ...]
    cluster: Cluster | None = None

    def __call__(self, cube: Cube, rgb: RgbSource | None = None) -> Result:
        shown_bands = rgb_bands(cube, rgb)
        matched, notes = as_trained(cube, self.classifier, self.gain)
        area = open_area(self.area, cube)
        runner = self.cluster.runner(matched) if self.cluster else None
        mapped = map_scene(self.classifier, matched, self.tile, area.inside, runner, self.probabilities)
        notes += _novelty_cautions(mapped, cube)
        if not self.classifier.calibration:
            notes.append(Note("The model had no labels to calibrate on, so the confidence is left as nodata."))
        elif matched.corner is None:
            finding = "The confidence was calibrated on the model's own scene, and may be too high on {cube}."
            notes.append(Note(finding, cube=cube.name))
        return new_result(
            mapped,
            cube,
            self.classifier,
            area,
            provenance=self._provenance(matched),
            notes=[*notes, *self.notes],
            probabilities=self.probabilities,
            as_read=matched,
            chosen_preview=preview(cube, shown_bands) if shown_bands else None,
        )

    def _provenance(self, matched: Cube) -> Provenance:
        """Record where the model's training labels lie on a cube, so that they cannot also assess its map."""
        provenance = Provenance(made_by="predict", inputs=InputNames(model=self.name), files=self.files)
        landmarks = self.classifier.landmarks
        if landmarks is None:
            return provenance
        is_own_scene = matched.corner is not None
        return replace(
            provenance,
            training_pixels=landmarks.training_pixels_on(matched.grid, matched.corner),
            lists_all_training=is_own_scene and landmarks.training_pixels is not None,
        )


def _novelty_cautions(mapped: MappedWindow, cube: Cube) -> list[Note]:
    novel_share = np.count_nonzero(mapped.novel == 1) / np.count_nonzero(mapped.ids)
    if novel_share <= _MOSTLY_NOVEL:
        return []
    return [
        caution(
            "Expect a poor map: {share:.0%} of {cube} is novel: unlike anything that the model was fitted on. Its "
            "ground, season or haze differs.",
            "Label it too, or measure its map with {sample}.",
            share=novel_share,
            cube=cube.name,
            sample=Command("sample"),
        )
    ]


@contextmanager
def mapping_with(
    model: ModelSource,
    area: MaskSource | None,
    scheduler: str | None,
    device: str,
    tile: int | None,
    merge: MergeSource | None,
    min_area: str | None,
    probabilities: bool,
    gain: float | None,
    colours: ColourSource | None,
) -> Iterator[Mapper]:
    """Open a model, give it the options that replace its own, and connect to any cluster while it maps."""
    check_tile(tile)
    _check_gain(gain)
    Run(device=device)  # refuses an unknown device
    files = files_among(area)
    name: str
    if isinstance(model, Result):
        classifier = model.classifier
        name = Message("fitted on {cube}", cube=model.provenance.inputs.subject)
    elif isinstance(model, Classifier):
        classifier = model
        name = repr(model)
    else:
        classifier = open_model(model, "cpu" if scheduler else device)
        name = File(model)
        files = files_among(model_file(model), area)
    if min_area is not None:
        classifier = replace(classifier, min_area=MinimumArea.parse(min_area))
    stored_merge = classifier.merge
    classifier, notes = _with_merge(classifier, merge)
    classifier = replace(classifier, merge=coloured_merge(classifier.merge, colours, stored_merge))
    mapper = Mapper(classifier, name, area, tile, files, probabilities, gain, tuple(notes))
    if scheduler is None:
        yield mapper
    else:
        with connected(scheduler, mapper.classifier, device) as cluster:
            yield replace(mapper, cluster=cluster)


def _check_gain(gain: object) -> None:
    is_positive_number = isinstance(gain, Real) and not isinstance(gain, bool) and 0 < float(gain) < math.inf
    if gain is not None and not is_positive_number:
        raise InputError(
            "{option} takes a number above 0, such as 0.8 for a darker cube, and not {gain!r}.",
            option=Option("gain"),
            gain=gain,
        )


def _with_merge(classifier: Classifier, merge: MergeSource | None) -> tuple[Classifier, list[Note]]:
    """Replace the merges of classes that a model was fitted with."""
    merging = classifier.merge if merge is None else classifier.merge.again(merge)
    if merging == classifier.merge:
        return classifier, []
    notes = []
    undone = [name for name in classifier.merge.members if name not in merging.members]
    if undone:
        finding = "{merge} replaces the merges that the model was fitted with, which had {classes}."
        notes.append(Note(finding, audience="analyst", merge=Option("merge"), classes=listing(undone)))
    if classifier.calibration:
        notes.append(_OTHER_LEGEND)
    return replace(classifier, merge=merging), notes
