"""A sample of change is answered for two dates, and any other sample for one. Neither serves in place of the other."""

from collections.abc import Iterable, Sequence
from itertools import permutations

from hsimap.core.errors import InputError
from hsimap.core.messages import Command
from hsimap.io.class_values import value_key
from hsimap.results.change import transition_name


def transitions_among(answers: Iterable[str], date_classes: Sequence[str]) -> list[str]:
    """Return the distinct answers that name a transition between two of the classes of the dates.

    >>> transitions_among(["grass", "Forest to grass", "close to town"], ["forest", "grass"])
    ['Forest to grass']
    """
    keys = {value_key(transition_name(*pair)) for pair in permutations(date_classes, 2)}
    return [answer for answer in dict.fromkeys(answers) if value_key(answer) in keys]


def refuse_transitions(sample: str, answers: Iterable[str], date_classes: Sequence[str]) -> None:
    """Refuse a sample for a map of one date, if it was drawn on a map of change and answered with transitions."""
    transitions = transitions_among(answers, date_classes)
    if transitions:
        raise InputError(
            "{file} is answered with transitions, such as '{transition}', which the map of one date cannot show. Give "
            "it to {assess} with the map of change. For one date, draw a sample on that date's map.",
            file=sample,
            transition=transitions[0],
            assess=Command("assess"),
        )


def require_transitions(sample: str, answers: Iterable[str], date_classes: Sequence[str]) -> None:
    """Refuse a sample for a map of change, if it was drawn on a map of one date and no answer is a transition."""
    if not transitions_among(answers, date_classes):
        raise InputError(
            "{file} was drawn on a map of one date and no answer is a transition, so it would find no change. Draw "
            "points on the map of change with {sample}, and answer them for both dates.",
            file=sample,
            sample=Command("sample"),
        )
