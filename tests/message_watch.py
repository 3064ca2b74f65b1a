"""A pytest plugin that reads every note and error that any test brings about, in the words of each reader."""

import re
import sys

import pytest

from hsimap.core.errors import HsimapError
from hsimap.core.messages import Command, Option
from hsimap.core.notes import Note

#: An option or a command as it is typed in a terminal. The app and the demo have no Python call.
TYPED = re.compile(r"(?<![^\s(`])--[a-z][a-z-]+|`hsimap (?!app|demo)")
#: How a sentence of advice begins.
ADVICE = re.compile(
    r"(^|[.;:] |, (and|or|so|then) )(add|ask|check|choose|correct|draw|fill in|fit|give|leave|look|lower|move"
    r"|pass|raise|remove|rename|repeat|resample|run|save|see|set|try|use) ",
    re.IGNORECASE,
)


def faults_of(message, folder):
    """What is wrong with a message's words. ``folder`` is a local one, which the client must not see."""
    faults = []
    if TYPED.search(message):
        faults.append("shows a Python caller what to type in a terminal")
    if not isinstance(message, Note):
        return faults
    for_client = message.words_for("client")
    if folder in for_client:
        faults.append("shows the client a local path")
    if ADVICE.search(for_client):
        faults.append("gives the client advice")
    if for_client and any(isinstance(value, Option | Command) for value in message.finding.values()):
        faults.append("shows the client an option or a command")
    return faults


@pytest.fixture(autouse=True)
def messages_fit_their_readers(monkeypatch, tmp_path_factory):
    made = []
    make_note = Note.__new__
    start_error = HsimapError.__init__

    def keep(message):
        frame = sys._getframe(2)
        while frame.f_globals["__name__"] in ("hsimap.core.notes", "hsimap.core.errors"):
            frame = frame.f_back
        if frame.f_globals["__name__"].startswith("hsimap"):
            made.append((f"{frame.f_globals['__name__']}:{frame.f_lineno}", message))

    def new_note(cls, /, *texts, **values):
        note = make_note(cls, *texts, **values)
        keep(note)
        return note

    def new_error(self, /, *texts, **values):
        start_error(self, *texts, **values)
        keep(self.message)

    monkeypatch.setattr(Note, "__new__", new_note)
    monkeypatch.setattr(HsimapError, "__init__", new_error)
    yield
    folder = str(tmp_path_factory.getbasetemp())
    faults = {f"{place} {fault}: {message}" for place, message in made for fault in faults_of(message, folder)}
    assert not faults, "\n".join(faults)
