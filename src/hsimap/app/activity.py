"""The app's background threads, and how they tell each other, and the page, that something has changed."""

import threading
from collections.abc import Callable


class Abandoned(Exception):
    """Raised from a progress report, to end work that nobody wants any more."""


class Activity:
    """Starts the background threads of one session, wakes them after each change, and joins them at the end.

    Attributes
    ----------
    version
        A counter that rises with every change that the page could show.
    closed
        Whether the app is stopping, so that every thread should end.
    has_job
        Whether the whole scene is being mapped. Other background work then pauses, to leave it the cores.
    """

    def __init__(self) -> None:
        self.version = 0
        self.closed = False
        self.has_job = False
        self._condition = threading.Condition()
        self._threads: list[threading.Thread] = []

    def changed(self) -> None:
        """Announce a change, which makes every waiting thread test its condition again."""
        with self._condition:
            self.version += 1
            self._condition.notify_all()

    def wait_until(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        """Wait for a condition to hold. Returns False if the time ran out or the app is stopping."""
        with self._condition:
            ended_in_time = self._condition.wait_for(lambda: self.closed or condition(), seconds)
            return bool(ended_in_time) and not self.closed

    def start(self, work: Callable[[], None]) -> None:
        """Run ``work`` in a new thread, unless the app is stopping."""
        with self._condition:
            if not self.closed:
                thread = threading.Thread(target=work)
                self._threads.append(thread)
                thread.start()

    def stop_if_closed(self) -> None:
        if self.closed:
            raise Abandoned

    def close(self) -> None:
        """Tell every thread to end, and wait until it has."""
        with self._condition:
            self.closed = True
            self.changed()
        for thread in self._threads:
            thread.join()
