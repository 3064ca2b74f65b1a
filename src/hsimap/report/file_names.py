"""A page that goes to a client names each file, but none of the folders of the machine that it was made on."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from hsimap.core.notes import Note

if TYPE_CHECKING:
    from hsimap.results.result import Result

_START = r"""(?<![^\s("'`=])"""
_ROOTED_FOLDER = rf"{_START}(?:~|\.\.?|[A-Za-z]:|\\|)[/\\](?:[^\s/\\]+[/\\])*(?=[^\s/\\])"
# Their values are the user's own words, in which a slash divides no folders.
_TEXT_OPTIONS = (
    *("--title", "--merge", "--set", "--method", "--crs"),
    *("--field", "--group-field", "--zone-field", "--layer", "--variable"),
)


def file_name(path: str) -> str:
    r"""
    >>> file_name("C:\\clients\\fields.gpkg"), file_name("/data/S2B.SAFE/")
    ('fields.gpkg', 'S2B.SAFE')
    """
    return PureWindowsPath(path).name or path


def without_folders(result: Result) -> Result:
    """With the folders taken out of its inputs, its notes and its command."""
    words = shlex.split(result.command or "")
    names = [name for role, name in result.inputs.items() if role != "field"]
    listed = [path for name in names for path in re.split(", | and ", name.removeprefix("fitted on "))]
    typed = [path for _, path in _arguments(words)]
    shorten = _shortener([*map(str, result.files), *typed, *listed])
    command = [start + file_name(path) for start, path in _arguments(words)]
    return replace(
        result,
        inputs={role: name if role == "field" else shorten(name) for role, name in result.inputs.items()},
        notes=tuple(
            Note(shorten(note.removesuffix(f" {note.remedy}")), shorten(note.remedy), note.level)
            for note in result.notes
        ),
        command=shlex.join(command) if command else None,
    )


def _arguments(words: list[str]) -> list[tuple[str, str]]:
    """Each word of a command as what is to stay, and then what may be a path."""
    found = []
    for before, word in zip(["", *words], words, strict=False):
        option, _, value = word.partition("=") if word.startswith("--") else (before, "", word)
        found.append((word, "") if option in _TEXT_OPTIONS else (word.removesuffix(value), value))
    return found


def _shortener(paths: Iterable[str]) -> Callable[[str], str]:
    """A folder's name may hold spaces, so the known ones go first: however much of their path the text gives."""
    folders, names = set[tuple[str, ...]](), {r"[^\s/\\]+\.\w"}
    for path in paths:
        *parts, name = map(re.escape, re.split(r"[/\\]", path.rstrip("/\\")))
        folders |= {tuple(parts[start:]) for start in range(len(parts))}
        names |= {name} if parts else set()
    # One word and a slash could begin a class's name, so a file must follow.
    known = [
        r"[/\\]".join([*parts, "" if parts[1:] else f"(?={'|'.join(names)})"])
        for parts in sorted(folders, key=lambda parts: -len("/".join(parts)))
    ]
    patterns = [rf"{_START}(?:(?:~|\.\.?)[/\\])*(?:{'|'.join(known)})", _ROOTED_FOLDER] if known else [_ROOTED_FOLDER]

    def shorten(text: str) -> str:
        for pattern in patterns:
            text = re.sub(pattern, "", text)
        return text

    return shorten
