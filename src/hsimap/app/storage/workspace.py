"""The folder that one app works on: what its files hold now, and the history of the edits, for undo and redo.

The files are the only truth. An edit is written to them, and then they are read again. So a change that a GIS makes
meanwhile is taken in just as one of the app's own is.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from hsimap.app.storage.counted_answers import counted_after_change, counted_at_start, with_renamed_classes
from hsimap.app.storage.history import History
from hsimap.app.storage.label_file import (
    LABELS_FILE,
    SAMPLED,
    LabelFile,
    check_label_file,
    create_label_file,
    read_label_file,
    update_gis_metadata,
)
from hsimap.app.storage.record_file import MapSettings, read_record, write_record
from hsimap.app.storage.sample_file import SAMPLE_DATABASE, SAMPLE_FILE, SampleFile, read_sample_file, store_learning
from hsimap.app.storage.transactions import Transaction, file_stamp, roll_back_unfinished, transaction
from hsimap.core.cube import Cube
from hsimap.core.errors import HsimapError, InputError, OutputError
from hsimap.core.labels import Labels
from hsimap.core.messages import Command
from hsimap.io.coordinate_systems import layer_coordinates
from hsimap.io.outputs.replacing import Output

_LOCK_FILE = ".app.lock"


@dataclass(frozen=True, kw_only=True, eq=False)
class Contents:
    """A snapshot of the folder.

    Attributes
    ----------
    revision
        A counter that rises with every change, whoever made it.
    sample, sample_problem
        The random sample, or None. If its file exists but cannot be used, the second says why.
    counted
        The sample with only those answers that the figures and the map may use so far. See `counted_answers`.
    """

    revision: int
    label_file: LabelFile
    settings: MapSettings
    sample: SampleFile | None
    sample_problem: str = ""
    counted: SampleFile | None = None

    @property
    def training_sample(self) -> SampleFile | None:
        """The answers that the map learns from. None if the sample is independent, or too few of them count."""
        is_learning = self.sample and self.sample.learns and self.counted and self.counted.can_train
        return self.counted if is_learning else None


class Workspace:
    """Opens a folder, creates its file of labels if need be, and locks it against a second app until `close`.

    The system also releases that lock when the process ends, however it ends. Each change calls ``on_change``.

    Attributes
    ----------
    contents
        The newest snapshot.
    record
        What the folder remembers from one run to the next.
    in_use
        A lock for any thread that opens one of the files. GDAL has an SQLite of its own, which would take no notice of
        the file locks that Python's SQLite holds in the same process.
    history
        What each step of the app can undo and redo.
    outside_edits
        How often another program was found to have changed the files.
    """

    def __init__(self, folder: Path, cube: Cube, library: Labels | None, on_change: Callable[[], None]) -> None:
        self.folder = folder
        self.labels_path = folder / LABELS_FILE
        self.sample_path = folder / SAMPLE_FILE
        self.cube = cube
        self.in_use = threading.RLock()
        self.history = History()
        self.outside_edits = 0
        self._library = library
        self._on_change = on_change
        self._known_stamps: dict[Path, object] = {}
        self._folder_lock = _lock_folder(folder)
        try:
            if not self.labels_path.exists():
                create_label_file(self.labels_path, cube)
            check_label_file(self.labels_path, cube)
            self.record = read_record(folder)
            self.contents = self._read(earlier=None)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._folder_lock.release()

    def refresh(self, keep_history: bool = False) -> None:
        """Read the files again if they were changed from outside.

        The history is then cleared, since an undo could overwrite those changes. ``keep_history`` is for a change that
        the app itself has made without an edit, such as drawing the sample.
        """
        with self.in_use:
            if self._file_stamps() == self._known_stamps:
                return
            newer = self._read(self.contents)
            if _comparable(newer) == _comparable(self.contents):
                return
            self.contents = newer
            if not keep_history:
                self.history.clear()
                self.outside_edits += 1
        self._on_change()

    @contextmanager
    def editing(self) -> Iterator[Transaction]:
        """Open a transaction for one edit, which is on disk when the block ends."""
        with self.in_use:
            self.refresh()
            with self._writing() as edit:
                yield edit
        self._on_change()

    def set_learning(self, learns: bool) -> None:
        """Let the map learn from the sample's answers, or keep the sample independent. This has no undo."""
        with self.editing() as edit:
            if self.contents.sample is None:
                raise InputError("There is no sample yet. Draw one first.")
            store_learning(edit, learns)

    def update_record(self, **changes: Any) -> None:
        """Save some fields of the record. Changed ``settings`` give a new snapshot."""
        with self.in_use:
            self._save_record(**changes)
            contents = self.contents
            if self.record.settings not in (None, contents.settings):
                self.contents = replace(contents, revision=contents.revision + 1, settings=changes["settings"])
        self._on_change()

    def count_all_answers(self) -> Contents:
        """Count the answers that are waiting for their batch too, and return the snapshot in which they do."""
        with self.in_use:
            self.refresh()
            contents = self.contents
            if contents.sample and contents.counted and contents.counted.content != contents.sample.content:
                contents = replace(contents, revision=contents.revision + 1, counted=contents.sample)
                self.contents = contents
        self._on_change()
        return contents

    @contextmanager
    def _writing(self) -> Iterator[Transaction]:
        """Open one transaction on both files, and afterwards take a new snapshot."""
        attached = {SAMPLE_DATABASE: self.sample_path} if self.contents.sample else {}
        with transaction(self.labels_path, attached) as edit:
            yield edit
            labels_changed = any(change.table.database != SAMPLE_DATABASE for change in edit.changes)
            if labels_changed:
                update_gis_metadata(edit)
        if edit.changes:
            self.contents = self._read(self.contents, labels_changed)

    def _read(self, earlier: Contents | None, labels_changed: bool = False) -> Contents:
        """Take the snapshot that follows the ``earlier`` one."""
        stamps = self._file_stamps()  # taken first, so that a change during the reading is noticed later
        if earlier and not labels_changed and stamps[self.labels_path] == self._known_stamps[self.labels_path]:
            label_file = earlier.label_file
        else:
            label_file = read_label_file(self.labels_path, self.cube, self._library)
        sample, problem = self._read_sample()
        if not problem and self._record_sample_points(sample, label_file):
            stamps = self._file_stamps()
            label_file = read_label_file(self.labels_path, self.cube, self._library)
        self._known_stamps = stamps
        if sample:
            self._remember_sample(sample)
        return Contents(
            revision=earlier.revision + 1 if earlier else 1,
            label_file=label_file,
            settings=self.record.settings or MapSettings(),
            sample=sample,
            sample_problem=problem,
            counted=_counted_answers(sample, label_file, earlier) if sample else None,
        )

    def _save_record(self, **changes: Any) -> None:
        record = replace(self.record, **changes)
        if record != self.record:
            write_record(self.folder, record)
            self.record = record

    def _remember_sample(self, sample: SampleFile) -> None:
        """Record that the folder has had this sample, and whether it ever gave figures."""
        samples = self.record.samples
        with suppress(OutputError):  # the answer itself is saved, and this is tried again with the next snapshot
            self._save_record(samples=samples | {sample.draw: samples.get(sample.draw) or sample.gives_figures})

    def _read_sample(self) -> tuple[SampleFile | None, str]:
        """Return the sample if there is a usable one, and otherwise any message that says what is wrong with it."""
        if not self.sample_path.exists():
            return None, ""
        try:
            roll_back_unfinished(self.sample_path)
            return read_sample_file(self.sample_path, self.cube), ""
        except HsimapError as error:
            return None, error.message

    def _record_sample_points(self, sample: SampleFile | None, label_file: LabelFile) -> bool:
        """List the sample's points in the label file, so that no later label covers them. True if that changed it.

        A point that fell on an existing label is listed but not held out. That label was made independently of the
        sample, and drawing a sample must not change the map.
        """
        grid = self.cube.grid
        no_pixels = np.empty((0, 2), np.int64)
        positions = sample.positions if sample else no_pixels
        centres = layer_coordinates(positions[:, ::-1] + 0.5, grid)
        points = [(x, y) for x, y in centres.tolist()]
        if label_file.sampled.keys() == set(points):
            return False
        labelled = label_file.drawn.positions if label_file.drawn else no_pixels
        is_unlabelled = ~np.isin(grid.flatten(positions), grid.flatten(labelled))
        with transaction(self.labels_path) as edit:
            for former_point in label_file.sampled.keys() - set(points):
                edit.delete(SAMPLED, label_file.sampled[former_point])
            for (x, y), held_out in zip(points, is_unlabelled.tolist(), strict=True):
                if (x, y) not in label_file.sampled:
                    edit.insert(SAMPLED, {"x": x, "y": y, "held_out": held_out})
        return True

    def _file_stamps(self) -> dict[Path, object]:
        return {path: file_stamp(path) for path in (self.labels_path, self.sample_path)}


def _lock_folder(folder: Path) -> BaseFileLock:
    """Make the folder if need be, and take its lock. Refuses a folder that cannot be written, or that is locked."""
    Output("work", folder, [], untouched=lambda _: False).check(overwrite=False)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise OutputError(
            "Another {app} is working on {folder}. Use its page, or stop it with Ctrl-C first.",
            app=Command("app"),
            folder=folder,
        ) from None
    return lock


def _counted_answers(sample: SampleFile, label_file: LabelFile, earlier: Contents | None) -> SampleFile:
    """Decide which of the newest answers count, given those that counted in the snapshot before."""
    if not (earlier and earlier.sample and earlier.counted) or earlier.sample.points != sample.points:
        return counted_at_start(sample)
    counted = earlier.counted
    if label_file.legend != earlier.label_file.legend:
        names = {entry.name for entry in label_file.legend}
        lost = tuple(entry for entry in earlier.label_file.legend if entry.name not in names)
        counted = with_renamed_classes(counted, earlier.sample, sample, lost)
    return counted_after_change(counted, sample)


def _comparable(contents: Contents) -> object:
    """Return a value that is equal for two snapshots that the user could not tell apart."""
    label_file = contents.label_file
    sample_content = (contents.sample.content, contents.sample.learns) if contents.sample else None
    return label_file.legend, label_file.content, sample_content, contents.sample_problem
