"""One run of the app on one folder: its parts, and what the page may ask of them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hsimap.app.activity import Activity, explained
from hsimap.app.finishing import Finisher, Settings
from hsimap.app.improving import Improver
from hsimap.app.live_map import LiveMap
from hsimap.app.scene.basemap import open_basemap
from hsimap.app.scene.growing import FieldGrower
from hsimap.app.scene.imagery import composites
from hsimap.app.scene.reading import quick_sample
from hsimap.app.storage.importing import import_labels, library_of
from hsimap.app.storage.workspace import Workspace
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.labels import Labels
from hsimap.core.messages import sentences
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.notes import Note, by_level
from hsimap.core.parallel import running
from hsimap.mapping.cleaning import min_patch_pixels

#: The most pixels that the page may ask for at full resolution at once.
MOST_WINDOW_PIXELS = 400_000
_POLL_SECONDS = 1


class Session:
    """One run of the app. Unusable inputs are refused here, before there is a page. `close` it, or use it in ``with``.

    Attributes
    ----------
    workspace
        The folder with the saved labels and the sample. Any ``labels`` that are given are copied into it.
    pictures, grower
        The ways to show the scene, by name, and what grows a click into a field.
    live, improver, finisher
        The map that follows the labels, the step Improve, and the steps Measure and Finish.
    notes
        The notes on the cube and on the labels that were given.
    greeting
        What the page says when it first opens, which is how many of those labels were copied.
    file_problem
        Why the folder's files cannot be read at present. It is empty if they can.
    """

    def __init__(
        self,
        cube: Cube,
        folder: Path,
        labels: Labels | None = None,
        basemap: str | Path | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.cube = cube
        self.settings = settings or Settings()
        self.activity = Activity()
        min_patch_pixels(MinimumArea.parse(self.settings.min_area), cube.grid)  # refuses an unusable area now
        with running(self.settings.threads):
            sample = quick_sample(cube, self.settings.seed)
            self.pictures = composites(cube, sample)
            self.grower = FieldGrower(cube, sample)
        if basemap:
            self.pictures["basemap"] = open_basemap(basemap, cube)

        self.workspace = Workspace(folder.expanduser(), cube, library_of(labels), self.activity.changed)
        import_notes = self._import(labels)
        # The notes on a file that an earlier run has copied were shown then.
        label_notes = labels.notes if labels is not None and (import_notes or labels.library) else ()
        self.notes = by_level([*import_notes, *label_notes, *cube.notes])
        self.greeting = sentences(*import_notes)
        self.file_problem = ""

        self.live = LiveMap(self.workspace, self.activity, self.settings.seed, self.settings.threads)
        self.improver = Improver(self.live, self.settings.seed)
        self.finisher = Finisher(self.workspace, self.activity, self.settings)

    def _import(self, labels: Labels | None) -> list[Note]:
        """Copy the user's labels into the workspace. If that fails, release the folder's lock."""
        if labels is None:
            return []
        try:
            return import_labels(self.workspace, labels)
        except BaseException:
            self.workspace.close()
            raise

    def close(self) -> None:
        self.activity.close()
        self.workspace.close()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait_for_change(self, version: int) -> None:
        """Wait up to a second for a newer version, and then take in whatever another program has changed on disk."""
        self.activity.wait_until(lambda: self.activity.version != version, _POLL_SECONDS)
        try:
            self.workspace.refresh()
            problem = ""
        except Exception as error:
            problem = explained(error)
        if problem != self.file_problem:
            self.file_problem = problem
            self.activity.changed()

    def map_bytes(self, number: int, edges: Sequence[int] | None) -> bytes | None:
        """Return the pixels of the map with this number, or None if a newer map has replaced it.

        ``edges`` are the top, left, bottom and right of a window at full resolution. None asks for the overview of the
        whole scene. The bytes are three planes: 16-bit class ids, 8-bit confidence, and 8-bit flags for novel pixels.
        """
        latest = self.live.latest
        fitted = latest.map
        if not fitted or latest.number != number:
            return None
        window = self._checked_window(edges) if edges else None
        with running(self.settings.threads):
            mapped = fitted.window(window) if window else fitted.lattice()
            mapped = fitted.with_confidence(mapped)
        planes = mapped.ids.astype("<u2"), mapped.confidence, mapped.novel
        return b"".join(plane.tobytes() for plane in planes)

    def _checked_window(self, edges: Sequence[int]) -> Window:
        window = Window(*edges)
        is_inside = window.overlap(self.cube.grid.window) == window
        if not is_inside or np.prod(window.shape) > MOST_WINDOW_PIXELS:
            raise InputError("That window is too large, or reaches outside the image.")
        return window
