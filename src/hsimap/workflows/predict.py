"""Mapping a scene with a model that was fitted before."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsimap.core.cube import Cube
from hsimap.core.merging import MergeSource
from hsimap.core.messages import listing
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Run
from hsimap.core.notes import caution
from hsimap.core.parallel import Progress, running
from hsimap.io.cubes import CubeSource
from hsimap.io.mosaics import open_mosaic
from hsimap.io.outputs.replacing import files_among
from hsimap.io.user_masks import MaskSource, open_area
from hsimap.io.zone_files import ZoneSource, open_zones
from hsimap.mapping.cluster import Cluster, connected
from hsimap.mapping.tiles import check_tile, map_scene
from hsimap.model.another_scene import as_trained
from hsimap.model.classifier import Classifier
from hsimap.model.file import model_file, open_model
from hsimap.results.result import Result, make_result, with_zones

ModelSource = Result | Classifier | str | Path
_MOSTLY_NOVEL = 0.4
_OTHER_LEGEND = caution(
    "The confidence was calibrated on the model's own classes, so it is too low for classes merged since, and too "
    "high for those divided since.",
    "Give the same --merge to `hsimap classify` for a confidence that fits.",
)


def predict(
    model: ModelSource,
    cube: CubeSource | Sequence[CubeSource],
    *,
    area: MaskSource | None = None,
    merge: MergeSource | None = None,
    min_area: str | None = None,
    probabilities: bool = False,
    zones: ZoneSource | None = None,
    zone_field: str | None = None,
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
    scheduler
        The address of a Dask scheduler, whose workers then map the tiles.
    merge, min_area
        As for `classify`, in place of the model's own. ``{}`` and ``"0"`` turn those off.
    area, probabilities, zones, zone_field, title, device, threads, tile, progress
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
    to those. The scene's mean would not do, since a lake is dark in any light. If no gain helps, the cube is mapped
    with a caution, or refused if its values are also over 1.4 times off. A height is never rescaled. Pixels over 1.5
    times as large or as small get a caution, as does a map that is over 40% novel.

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
        mapping_with(model, area, scheduler, device, tile, merge, min_area, probabilities) as mapper,
    ):
        cube = open_mosaic(cube)
        zoning = open_zones(zones, zone_field, cube.name, cube.grid)
        return replace(with_zones(mapper(cube), zoning), title=title)


@dataclass(frozen=True)
class Mapper:
    """A model that is ready to map one cube after another. ``files`` are those of the model and the area."""

    classifier: Classifier
    name: str
    area: MaskSource | None
    tile: int | None
    files: tuple[Path, ...]
    probabilities: bool
    notes: tuple[str, ...]
    cluster: Cluster | None = None

    def __call__(self, cube: Cube) -> Result:
        (matched, notes), area = as_trained(cube, self.classifier), open_area(self.area, cube)
        mapped = map_scene(
            self.classifier,
            matched,
            self.tile,
            area.inside,
            self.cluster.runner(matched) if self.cluster else None,
            self.probabilities,
        )
        if (novel := np.count_nonzero(mapped.novel == 1) / np.count_nonzero(mapped.ids)) > _MOSTLY_NOVEL:
            finding = (
                f"Expect a poor map: {novel:.0%} of {cube.name} is novel: unlike anything that the model was fitted "
                "on. Its ground, season or haze differs."
            )
            notes.append(caution(finding, "Label it too, or measure its map with `hsimap sample`."))
        if not self.classifier.calibration:
            notes.append("The model had no labels to calibrate on, so the confidence is left as nodata.")
        elif matched.corner is None:
            notes.append(f"The confidence was calibrated on the model's own scene, and may be too high on {cube.name}.")
        return make_result(
            mapped,
            cube,
            self.classifier,
            area,
            notes=[*notes, *self.notes],
            inputs={"model": self.name},
            files=self.files,
            probabilities=self.probabilities,
        )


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
) -> Iterator[Mapper]:
    check_tile(tile)
    Run(device=device)
    files, notes = files_among(area), list[str]()
    if isinstance(model, Result):
        classifier, name = model.classifier, f"fitted on {model.inputs['cube']}"
    elif isinstance(model, Classifier):
        classifier, name = model, repr(model)
    else:
        classifier, name = open_model(model, "cpu" if scheduler else device), str(model)
        files = files_among(model_file(model), area)
    if min_area is not None:
        classifier = replace(classifier, min_area=MinimumArea.parse(min_area))
    if merge is not None and (merging := classifier.merge.again(merge)) != classifier.merge:
        if undone := [name for name in classifier.merge.members if name not in merging.members]:
            notes.append(f"--merge replaces the merges that the model was fitted with, which had {listing(undone)}.")
        classifier = replace(classifier, merge=merging)
        notes += [_OTHER_LEGEND] if classifier.calibration else []
    mapper = Mapper(classifier, name, area, tile, files, probabilities, tuple(notes))
    if scheduler is None:
        yield mapper
    else:
        with connected(scheduler, mapper.classifier, device) as cluster:
            yield replace(mapper, cluster=cluster)
