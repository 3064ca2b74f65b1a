"""A temporary copy of ``sample.gpkg`` that has only the counted answers.

`classify` and `assess` read a sample from its file. Given a copy, they need no lock on the real one, so the user can go
on answering while they work. What they return is then made to name the real file.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from hsimap.app.storage.class_editor import StaleError
from hsimap.app.storage.sample_file import SampleFile
from hsimap.app.storage.transactions import Table, transaction
from hsimap.app.storage.workspace import Workspace
from hsimap.core.cube import Cube
from hsimap.core.errors import reading
from hsimap.core.labels import Labels
from hsimap.core.messages import File
from hsimap.core.notes import Note, with_name_replaced
from hsimap.io.geopackage import copy_database
from hsimap.io.labels.opening import open_labels
from hsimap.results.measured_areas import MeasuredAreas
from hsimap.results.result import Result

_Areas = TypeVar("_Areas", bound=MeasuredAreas)


@dataclass(frozen=True)
class SampleCopy:
    """The ``path`` of a copy, and that of the ``original``."""

    path: Path
    original: Path

    def as_labels(self, cube: Cube) -> Labels:
        """Open the answers, under the original's name."""
        return replace(open_labels(self.path, cube), name=File(self.original))

    def areas_of_original(self, areas: _Areas) -> _Areas:
        """Return an assessment that used the copy, as if it had used the original."""
        return replace(areas, reference=File(self.original), notes=self._notes_on_original(areas.notes))

    def result_of_original(self, result: Result) -> Result:
        """Return a result that was trained on `as_labels`, as if it had been trained on the original."""
        files = tuple(self.original.absolute() if file == self.path else file for file in result.files)
        return replace(
            result,
            areas=result.areas and self.areas_of_original(result.areas),
            notes=self._notes_on_original(result.notes),
            notes_on_figures=self._notes_on_original(result.notes_on_figures),
            provenance=replace(result.provenance, files=files),
        )

    def _notes_on_original(self, notes: tuple[Note, ...]) -> tuple[Note, ...]:
        return tuple(with_name_replaced(note, str(self.path), File(self.original)) for note in notes)


@contextmanager
def sample_copy(workspace: Workspace, counted: SampleFile) -> Iterator[SampleCopy]:
    """Copy the folder's sample, with these answers in place of its own. The copy is deleted when the block ends."""
    original = workspace.sample_path
    with TemporaryDirectory() as folder:
        path = Path(folder) / original.name
        with workspace.in_use, reading(original, "a sample"):
            current = workspace.contents.sample
            if current is None or current.points != counted.points:
                raise StaleError("The sample was discarded or extended while the map was being made.")
            copy_database(original, path)
        table = Table(counted.table.name)
        with transaction(path) as edit:
            for point_id, answer in zip(counted.ids.tolist(), counted.answers, strict=True):
                edit.update(table, point_id, counted.cells_for(answer))
        yield SampleCopy(path, original)
