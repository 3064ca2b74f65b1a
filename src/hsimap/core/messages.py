"""Sentences that hold their files, options and commands as values, so that each reader gets them in fitting words.

============  ========================  =====================  ==========================
Reader        A file                    An option              A command
============  ========================  =====================  ==========================
``python``    ``/data/fields.gpkg``     ``min_area=``          `` `hsimap.sample()` ``
``terminal``  ``/data/fields.gpkg``     ``--min-area``         `` `hsimap sample` ``
``app``       ``fields.gpkg``           ``--min-area``         the step Measure
``review``    ``fields.gpkg``           ``--min-area``         `` `hsimap sample` ``
``client``    ``fields.gpkg``           (never shown)          (never shown)
============  ========================  =====================  ==========================

A message is a string, whose value is its words for Python. An f-string, ``+`` or ``join`` gives a plain string, which
has lost the values. So build one message from another with a template, with `listing` or with `sentences`.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import PureWindowsPath
from string import Formatter
from typing import Any, Literal, Self, SupportsInt

Reader = Literal["python", "terminal", "app", "review", "client"]

#: What Python has in place of the options that are no keyword there.
_OPTIONS_IN_PYTHON = {"cube": "a list of cubes", "labels": "join_labels()", "out": "output path"}
#: The keywords that only one call takes, although nearly every command has them as options.
_CALL_WITH_KEYWORD = {
    **dict.fromkeys(("axes", "clouds", "data", "drop_bands", "mask", "nodata", "stack", "variable"), "open_cube"),
    **dict.fromkeys(("match_bands", "scale", "stack_scale"), "open_cube"),
    **dict.fromkeys(("group_field", "point_radius", "read_as", "style"), "open_labels"),
}
_COMMANDS_WITHOUT_A_CALL = ("app", "demo")
_STEPS_OF_THE_APP = {"suggest": "Improve", "sample": "Measure", "assess": "Measure", "export": "Finish"}


class Message(str):
    """A template with the values that fill it, as for ``str.format``. Without values, the text is taken as it is.

    A value that is a path counts as a `File`, and one of our errors counts as its message.

    >>> message = Message("{file} has no CRS. Give {crs}.", file=File("data/plots.csv"), crs=Option("crs"))
    >>> message
    'data/plots.csv has no CRS. Give crs=.'
    >>> message.words_for("app")
    'plots.csv has no CRS. Give --crs.'
    """

    parts: tuple[str, ...]
    #: The text before it was filled in. Messages with one template say the same thing of different values.
    template: str

    def __new__(cls, template: str, /, **values: object) -> Self:
        is_finished = not values or isinstance(template, Message)  # then its braces are no fields
        message = cls.of_parts([template] if is_finished else _filled(template, values))
        message.template = template.template if isinstance(template, Message) else template
        return message

    @classmethod
    def of_parts(cls, parts: Iterable[str]) -> Self:
        """Join plain strings and other messages, with nothing between them."""
        parts = tuple(parts)
        message = str.__new__(cls, "".join(parts))
        message.parts = parts
        message.template = str(message)
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a message be copied, and be sent to another process, with its values."""
        return _plain_instance, (type(self), str(self)), vars(self)

    def words_for(self, reader: Reader) -> str:
        return "".join(words_for(part, reader) for part in self.parts)

    def values(self) -> Iterator[Message]:
        """Every file, option and command in the message, also those in the messages that it quotes."""
        for part in self.parts:
            if isinstance(part, File | Option | Command):
                yield part
            elif isinstance(part, Message):
                yield from part.values()


class File(Message):
    r"""A file or a folder. The app and the pages leave out the folders that lead to it.

    >>> File("C:\\clients\\fields.gpkg").words_for("client"), File("/data/S2B.SAFE/").words_for("client")
    ('fields.gpkg', 'S2B.SAFE')
    """

    def __new__(cls, path: str | os.PathLike[str]) -> Self:
        return cls.of_parts([str(os.fspath(path))])

    def words_for(self, reader: Reader) -> str:
        if reader in ("python", "terminal"):
            return str(self)
        return PureWindowsPath(self).name or str(self)  # this kind of path knows both kinds of slash


class Option(Message):
    """An option, named by its Python keyword, and perhaps the value to give it. True stands for a flag.

    ``python`` replaces the words for Python, where a call has no such keyword.

    >>> Option("min_area", "0.5ha"), Option("min_area", "0.5ha").words_for("terminal")
    ('min_area="0.5ha"', '--min-area 0.5ha')
    >>> Option("overwrite", True), Option("overwrite", True).words_for("terminal")
    ('overwrite=True', '--overwrite')
    """

    name: str
    typed: str

    def __new__(cls, name: str, value: object = "", *, python: str | None = None) -> Self:
        keyword = f"{name}={_as_python(value)}"
        if name in _CALL_WITH_KEYWORD:
            keyword = f"{_CALL_WITH_KEYWORD[name]}({keyword})"
        option = cls.of_parts([python or _OPTIONS_IN_PYTHON.get(name, keyword)])
        flag = "--" + name.replace("_", "-")
        option.name = name
        option.typed = flag if value is True or value == "" else f"{flag} {value}"
        return option

    def words_for(self, reader: Reader) -> str:
        return str(self) if reader == "python" else self.typed


class Command(Message):
    """One of our commands, perhaps with an option. ``python`` replaces the words for Python.

    >>> Command("classify", Option("test")), Command("classify", Option("test")).words_for("terminal")
    ('`hsimap.classify(test=)`', '`hsimap classify --test`')
    """

    name: str
    typed: str

    def __new__(cls, name: str, option: Option | None = None, *, python: str | None = None) -> Self:
        typed = f"`hsimap {name} {option.typed}`" if option else f"`hsimap {name}`"
        call = typed if name in _COMMANDS_WITHOUT_A_CALL else f"`hsimap.{name}({option or ''})`"
        command = cls.of_parts([python or call])
        command.name = name
        command.typed = typed
        return command

    def words_for(self, reader: Reader) -> str:
        if reader == "app" and self.name in _STEPS_OF_THE_APP:
            return f"the step {_STEPS_OF_THE_APP[self.name]}"
        return str(self) if reader == "python" else self.typed


def setting(name: str, value: object) -> Option:
    """The option that gives a method's setting a value.

    >>> setting("batch", 8), setting("batch", 8).words_for("terminal")
    ('settings={"batch": 8}', '--set batch=8')
    """
    return Option("set", f"{name}={value}", python=f'settings={{"{name}": {_as_python(value)}}}')


def words_for(text: str, reader: Reader) -> str:
    """A message in one reader's words. A plain string is the same for all."""
    return text.words_for(reader) if isinstance(text, Message) else text


def counted(count: SupportsInt, one: str, many: str | None = None) -> str:
    """A number with its noun.

    >>> counted(1, "pixel"), counted(1200, "pixel"), counted(2, "class is", "classes are")
    ('1 pixel', '1,200 pixels', '2 classes are')
    """
    noun = one if int(count) == 1 else many or one + "s"
    return f"{int(count):,} {noun}"


def listing(items: Iterable[object], limit: int = 20) -> Message:
    """Join items with commas, or with semicolons if they hold commas. A long list is cut short.

    >>> listing("abcd", limit=2)
    'a, b and 2 more'
    """
    parts = [_as_part(item) for item in items]
    shown = parts[:limit]
    separator = "; " if any(", " in part for part in shown) else ", "
    rest = [f" and {len(parts) - limit} more"] if len(parts) > limit else []
    return Message.of_parts([joined(shown, separator), *rest])


def sentences(*texts: str) -> Message:
    """Join messages with spaces, and skip the empty ones."""
    return joined([text for text in texts if text], " ")


def joined(texts: Iterable[str], separator: str) -> Message:
    """Do what ``separator.join`` does, but keep the values of the messages."""
    parts = [part for text in texts for part in (separator, text)]
    return Message.of_parts(parts[1:])


def stored_form(text: str) -> list[Any]:
    """A message as a JSON list of its plain strings, and of an object for each file, option and command."""
    if isinstance(text, File):
        return [{"file": str(text)}]
    if isinstance(text, Option | Command):
        kind = "option" if isinstance(text, Option) else "command"
        return [{kind: text.name, "terminal": text.typed, "python": str(text)}]
    if isinstance(text, Message):
        return [stored for part in text.parts for stored in stored_form(part)]
    return [text] if text else []


def from_stored_form(stored: list[Any]) -> Message:
    return Message.of_parts(map(_stored_part, stored))


def _stored_part(stored: str | dict[str, str]) -> str:
    if isinstance(stored, str):
        return stored
    if "file" in stored:
        return File(stored["file"])
    part: Option | Command
    if "option" in stored:
        part = Option(stored["option"], python=stored["python"])
    else:
        part = Command(stored["command"], python=stored["python"])
    part.typed = stored["terminal"]
    return part


def _filled(template: str, values: dict[str, object]) -> Iterator[str]:
    """The template's own text and its values, in order."""
    for text, name, number_format, conversion in Formatter().parse(template):
        yield text
        if name is None:
            continue
        if number_format or conversion:
            yield format(Formatter().convert_field(values[name], conversion), number_format or "")
        else:
            yield _as_part(values[name])


def _as_part(value: object) -> str:
    if isinstance(value, BaseException) and len(value.args) == 1 and isinstance(value.args[0], Message):
        return value.args[0]
    if isinstance(value, os.PathLike):
        return File(value)
    return value if isinstance(value, Message) else str(value)


def _as_python(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) and value else str(value)


def _plain_instance(kind: type[Message], text: str) -> Message:
    return str.__new__(kind, text)
