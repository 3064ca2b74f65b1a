"""The work that needs the whole scene. It is done in the background, one job after another, with progress."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from hsimap.app.activity import Abandoned, Activity
from hsimap.app.refusals import explained


@dataclass(frozen=True)
class Job:
    """A job, the step that it is at, and the share of that step that is done. A step may not know its share."""

    name: str
    step: str = "Starting"
    share: float | None = None


class Jobs:
    """A queue of jobs, with at most one of each name.

    Attributes
    ----------
    current
        The job that is running, if any.
    failed
        The name and the message of the last job that failed, until a job of that name is asked for again.
    """

    def __init__(self, activity: Activity) -> None:
        self.current: Job | None = None
        self.failed: tuple[str, str] | None = None
        self._activity = activity
        self._lock = threading.Lock()
        self._queue: dict[str, Callable[[], object]] = {}  # the first is the current one
        activity.start(self._keep_working)

    def add(self, name: str, work: Callable[[], object]) -> None:
        """Queue a job, unless one of that name is running or waiting."""
        with self._lock:
            self._queue.setdefault(name, work)
            if self.failed and self.failed[0] == name:
                self.failed = None
            self.current = self.current or Job(name)
            self._activity.has_job = True
        self._activity.changed()

    def report(self, step: str, done: int = 0, total: int = 1) -> None:
        """Take a report of progress from the current job, which ends here if the app is stopping."""
        self._activity.stop_if_closed()
        assert self.current is not None
        self.current = Job(self.current.name, step, done / total if total > 1 else None)
        self._activity.changed()

    def _keep_working(self) -> None:
        while self._activity.wait_until(lambda: self.current):
            assert self.current is not None
            name = self.current.name
            try:
                self._queue[name]()
            except Abandoned:
                return
            except Exception as error:
                self.failed = name, explained(error)
            with self._lock:
                del self._queue[name]
                self.current = next(map(Job, self._queue), None)
                self._activity.has_job = bool(self._queue)
            self._activity.changed()
