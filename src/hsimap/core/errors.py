"""The errors that hsimap raises on purpose, and how other libraries' errors are put to the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from hsimap.core.exhaustion import memory_message, system_message
from hsimap.core.messages import Message


class HsimapError(Exception):
    """Base of all our errors. The message names the file, the cause and the way out.

    Attributes
    ----------
    message
        The error's text in Python's words. ``message.words_for("terminal")`` gives the words of the command.
    """

    def __init__(self, template: str, /, **values: object) -> None:
        self.message = Message(template, **values)
        super().__init__(self.message)


class InputError(HsimapError, ValueError):
    """A cube, label file, model or setting cannot be used as given."""


class UnavailableError(InputError):
    """A benchmark scene is neither here nor to be downloaded."""


class OutputError(HsimapError):
    """A result cannot be written where it was asked for."""


class ClusterError(HsimapError):
    """A Dask scheduler cannot be reached, or its workers failed."""


class MissingExtraError(HsimapError, ImportError):
    """An optional part of hsimap is not installed."""


class ReducerWarning(UserWarning):
    """A reducer had to repair something, or doubts its result."""


@contextmanager
def reading(name: object, kind: str, way_out: str = "Check that it is the right file, and complete.") -> Iterator[None]:
    """Turn whatever a library raises within the block into an `InputError` about the file ``name``.

    A damaged file can raise almost anything. Only our own errors and a lack of memory pass unchanged. ``kind`` is what
    the file was read as, such as "an image", and ``way_out`` is the advice that ends the message.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, HsimapError) or memory_message(error):
            raise
        raise InputError(
            "{file} cannot be read as {kind}: {cause}. {way_out}",
            file=name,
            kind=kind,
            cause=str(error.__cause__ or error).rstrip(". "),
            way_out=way_out,
        ) from error


def message_for(error: Exception) -> Message | None:
    """Return what to tell the user about one of our errors or a failure of the machine, or None for a bug."""
    if isinstance(error, OutputError):
        # If the writing failed for lack of memory, advice about the disk would mislead.
        return memory_message(error) or error.message
    if isinstance(error, HsimapError):
        return error.message
    return system_message(error)
