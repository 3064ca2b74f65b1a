"""The errors that hsimap raises on purpose."""

from collections.abc import Iterable


class HsimapError(Exception):
    """Base of all our errors. The message names the file, the cause and the way out."""


class InputError(HsimapError, ValueError):
    """A cube, label file, model or setting cannot be used as given."""


class OutputError(HsimapError):
    """A result cannot be written where it was asked for."""


def listing(items: Iterable[object], limit: int = 20) -> str:
    """Join items for a message, cutting a long list short.

    >>> listing("abcd", limit=2)
    'a, b and 2 more'
    """
    words = [str(item) for item in items]
    rest = len(words) - limit
    return ", ".join(words[:limit]) + (f" and {rest} more" if rest > 0 else "")
