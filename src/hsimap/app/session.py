"""One run of the app on one folder: its parts, and what the page may ask of them."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.app.activity import Activity
from hsimap.app.finishing import Finisher, result_in
from hsimap.app.improving import Improver
from hsimap.app.jobs import Jobs
from hsimap.app.live_map import LiveMap
from hsimap.app.measuring import Measurer
from hsimap.app.refusals import explained
from hsimap.app.scene.basemap import open_basemap
from hsimap.app.scene.growing import FieldGrower
from hsimap.app.scene.imagery import composites
from hsimap.app.scene.reading import quick_sample
from hsimap.app.settings import StartOptions, resume_settings
from hsimap.app.storage.importing import import_labels, library_of
from hsimap.app.storage.workspace import Workspace
from hsimap.app.whole_map import WholeMap
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.labels import Labels
from hsimap.core.messages import sentences
from hsimap.core.notes import by_level
from hsimap.core.parallel import running

#: The most pixels that the page may ask for at full resolution at once.
MOST_WINDOW_PIXELS = 400_000
_POLL_SECONDS = 1
_REMEMBERED_REPLIES = 1000


class Session:
    """One run of the app. Unusable inputs are refused here, before there is a page. `close` it, or use it in ``with``.

    Attributes
    ----------
    workspace
        The folder with the saved labels and the sample. Any ``labels`` that are given are copied into it.
    pictures, grower
        The ways to show the scene, by name, and what grows a click into a field.
    live, whole_map, jobs
        The map that follows the labels, the map of the whole scene, and the queue of work that needs the second.
    improver, measurer, finisher
        The steps Improve, Measure and Finish.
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
        options: StartOptions | None = None,
    ) -> None:
        options = options or StartOptions()
        self.cube = cube
        self.options = options
        self.activity = Activity()
        given_settings = options.checked(cube)
        with running(options.threads):
            sample = quick_sample(cube, options.seed)
            self.pictures = composites(cube, sample, options.rgb)
            self.grower = FieldGrower(cube, sample)
        if basemap:
            self.pictures["basemap"] = open_basemap(basemap, cube)

        workspace = Workspace(folder.expanduser(), cube, library_of(labels), self.activity.changed)
        try:
            import_notes = [] if labels is None else import_labels(workspace, labels)
            earlier_result = result_in(workspace.folder)
            settings_notes = resume_settings(workspace, given_settings, options.merge, earlier_result)
        except BaseException:
            workspace.close()
            raise
        self.workspace = workspace
        # The notes on a file that an earlier run has copied were shown then.
        label_notes = labels.notes if labels is not None and (import_notes or labels.library) else ()
        self.notes = by_level([*import_notes, *label_notes, *settings_notes, *cube.notes])
        self.greeting = sentences(*import_notes)
        self.file_problem = ""
        self._acting = threading.Lock()
        self._replies: dict[str, dict[str, Any]] = {}

        self.live = LiveMap(workspace, self.activity, options.seed, options.threads)
        self.improver = Improver(workspace, self.live, options.seed)
        self.jobs = Jobs(self.activity)
        self.whole_map = WholeMap(workspace, self.jobs, options)
        self.measurer = Measurer(workspace, self.activity, self.jobs, self.whole_map, options)
        self.finisher = Finisher(
            workspace, self.activity, self.jobs, self.whole_map, self.measurer, options, earlier_result
        )

    def close(self) -> None:
        self.activity.close()
        self.workspace.close()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def once(self, key: str | None, action: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Carry out an action after any other has ended. If one with this key has succeeded, only repeat its reply."""
        with self._acting:
            if key is None:
                return action()
            if key not in self._replies:
                self._replies[key] = action()
                if len(self._replies) > _REMEMBERED_REPLIES:
                    oldest = next(iter(self._replies))
                    del self._replies[oldest]
            return self._replies[key]

    def wait_for_change(self, version: int) -> None:
        """Wait up to a second for a newer version, and then take in whatever another program has changed on disk."""
        self.activity.wait_until(lambda: self.activity.version != version, _POLL_SECONDS)
        try:
            self.workspace.refresh()
            if not self.jobs.current:
                self.finisher.refresh()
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
        with running(self.options.threads):
            mapped = fitted.window(window) if window else fitted.sketched_lattice()
        planes = mapped.ids.astype("<u2"), mapped.confidence, mapped.novel
        return b"".join(plane.tobytes() for plane in planes)

    def _checked_window(self, edges: Sequence[int]) -> Window:
        window = Window(*edges)
        is_inside = window.overlap(self.cube.grid.window) == window
        if not is_inside or np.prod(window.shape) > MOST_WINDOW_PIXELS:
            raise InputError("That window is too large, or reaches outside the image.")
        return window
