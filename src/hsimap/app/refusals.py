"""How notes and errors reach the page: in its own words, and with no advice that cannot be followed in the app."""

import logging
import re
from collections.abc import Sequence
from typing import Any

from hsimap.app.storage.class_editor import StaleError
from hsimap.core.errors import InputError, OutputError, message_for
from hsimap.core.messages import Command, File, Message, Option, words_for

#: The options that are fields on the page.
_FIELDS = {
    "area": "the setting “Study area”",
    "count": "the number of points",
    "merge": "the setting “Merged classes”",
    "min_area": "the setting “Minimum area”",
    "title": "the setting “Title”",
    "zones": "the setting “Districts”",
    "zone_field": "the districts' column",
}
#: The other options with which the app can be started again on the same folder.
START_OPTIONS = {
    *("basemap", "port", "seed", "threads"),
    *("axes", "clouds", "cube", "data", "drop_bands", "mask", "nodata", "scale", "stack", "variable"),
    *("crs", "encoding", "field", "group_field", "labels", "layer", "point_radius", "style"),
}
_IN_PLACE_OF_ANOTHER_FOLDER = "Move any file that is in the way out of the folder, and try again."
# Two characters of Unicode's private use area, which mark a sentence while a message is one string.
_LACKING = "\ue000"
_ANOTHER_FOLDER = "\ue001"
_SENTENCE_END = re.compile(r"(?<=[.?!]) ")


class QuestionError(InputError):
    """An action is carried out only once the user has confirmed it."""


class ChoiceError(InputError):
    """An action is carried out only once the user has picked one of the ``choices``."""

    def __init__(self, choices: Sequence[str], template: str, /, **values: object) -> None:
        super().__init__(template, **values)
        self.choices = list(choices)


def refusal(error: Exception) -> dict[str, Any]:
    """Return the reply to a request that failed. Its ``kind`` tells the page what to do next."""
    kinds = {StaleError: "stale", OutputError: "unsaved", QuestionError: "question", ChoiceError: "choice"}
    kind = next((name for error_type, name in kinds.items() if isinstance(error, error_type)), "invalid")
    choices = {"choices": error.choices} if isinstance(error, ChoiceError) else {}
    return {"refused": page_words(explained(error)), "kind": kind, **choices}


def explained(error: Exception) -> str:
    """Return the message that tells the user of an error. A fault in the code is also logged with its traceback."""
    message = message_for(error)
    if message:
        return message
    logging.getLogger("hsimap").exception("The app met a fault", exc_info=error)
    return f"hsimap met a fault of its own ({type(error).__name__}). The terminal has the details."


def page_words(text: str) -> str:
    """Put a message into the app's words. After its first sentence, any that names what the app lacks is left out.

    >>> page_words(Message("It is odd. Give {test}. Or lower {least}.", test=Option("test"), least=Option("min_area")))
    'It is odd. Or lower the setting “Minimum area”.'
    """
    kept = []
    for number, sentence in enumerate(_SENTENCE_END.split(_marked_words(text))):
        if number and _ANOTHER_FOLDER in sentence:
            kept.append(_IN_PLACE_OF_ANOTHER_FOLDER)
        elif not number or _LACKING not in sentence:
            kept.append(re.sub("^the ", "The ", re.sub(f"[{_LACKING}{_ANOTHER_FOLDER}]", "", sentence)))
    return " ".join(kept)


def _marked_words(text: str) -> str:
    """Render a message, with a mark before each option and command that the app lacks."""
    words = words_for(text, "app")
    if isinstance(text, Option):
        if text.name in _FIELDS:
            _flag, _, value = text.typed.partition(" ")
            return f"{_FIELDS[text.name]} at {value}" if value else _FIELDS[text.name]
        if text.name == "out":
            return _ANOTHER_FOLDER + words
        return words if text.name in START_OPTIONS else _LACKING + words
    if isinstance(text, Command):
        is_a_step = words != text.typed
        return words if is_a_step or text.name == "app" else _LACKING + words
    if isinstance(text, Message) and not isinstance(text, File):
        return "".join(map(_marked_words, text.parts))
    return words
