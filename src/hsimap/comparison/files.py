"""The files from which a comparison is opened again, or resumed.

====================  ==========================================================================
``comparison.json``   The methods, the legend, every run's figures, and the names of the splits
``maps.npz``          Each method's first map, named by its row's number, and the labels
``splits/``           A file for each split: see `split_files`
``runs/``             A file for each finished run, written at once: see `RunStore`
====================  ==========================================================================

``comparison.json`` holds error messages as plain strings, in Python's words. `migrations` reads its earlier format.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

import numpy as np

from hsimap.comparison.runs import Failure, RunResult, Split
from hsimap.comparison.split_files import SPLITS_FOLDER, read_split, split_names, write_split
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, OutputError, reading
from hsimap.core.labels import LandClass
from hsimap.core.messages import Command, Message
from hsimap.core.notes import Note, note_details, note_from_details
from hsimap.io.outputs.digests import with_tuples, write_record

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

FORMAT_VERSION = 2
COMPARISON_FILE = "comparison.json"
MAPS_FILE = "maps.npz"
RUNS_FOLDER = "runs"
#: The fields of a `Comparison` that JSON can hold as they are.
_PLAIN_FIELDS = ("scene", "shape", "data", "methods", "sweep", "notes", "versions", "command", "label")
#: Those that format 1 lacks.
_LATER_FIELDS = ("titles", "scale")


def write_comparison(folder: Path, compared: Comparison) -> None:
    """Write all that `read_comparison` needs. Call it last, since it records the other files in the folder."""
    names_by_value = split_names(compared.splits)
    splits_by_name: dict[str, Split] = {}  # the values of a sweep may share their splits, which are then written once
    for value, names in names_by_value.items():
        splits_by_name.update(zip(names, compared.splits[value], strict=True))
    for name, split in splits_by_name.items():
        write_split(folder / name, split, compared.shape)
    _write_maps(folder / MAPS_FILE, compared)
    write_record(folder / COMPARISON_FILE, _as_json(compared, names_by_value))


def _write_maps(path: Path, compared: Comparison) -> None:
    arrays: dict[str, Any] = {str(compared.methods.index(method)): ids for method, ids in compared.maps.items()}
    if compared.truth is not None:
        arrays["truth"] = compared.truth
    np.savez_compressed(path, **arrays)


def _as_json(compared: Comparison, split_names_by_value: Mapping[str, list[str]]) -> str:
    """Return the text of ``comparison.json``. It has one line for each run, to keep a long sweep small and readable."""
    plain_fields = {name: getattr(compared, name) for name in (*_PLAIN_FIELDS, *_LATER_FIELDS)}
    content = {"format_version": FORMAT_VERSION, **plain_fields, "splits": split_names_by_value}
    content["note_details"] = _note_details(compared.notes)
    lists = {
        "legend": [asdict(land_class) for land_class in compared.legend],
        "failures": [asdict(failure) for failure in compared.failures],
        "runs": [_run_as_json(run) for run in compared.runs],
    }
    members = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
    members += [f'"{name}": {_json_list(items)}' for name, items in lists.items()]
    return "{\n" + ",\n".join(members) + "\n}"


def _json_list(items: Iterable[Any]) -> str:
    lines = [f"\n {json.dumps(item, allow_nan=False)}" for item in items]
    return "[" + ",".join(lines) + "]"


def read_comparison(folder: Path) -> tuple[dict[str, Any], int]:
    """Read a saved comparison, as the keyword arguments for a `Comparison`. Also return its format's version."""
    way_out = Message("Give the folder that {compare} wrote.", compare=Command("compare"))
    with reading(folder, "a comparison", way_out):
        content = json.loads((folder / COMPARISON_FILE).read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError("{folder} was written by a later hsimap. Upgrade hsimap to read it.", folder=folder)
        rows, columns = content["shape"]
        methods = tuple(content["methods"])
        with np.load(folder / MAPS_FILE) as stored:
            maps_by_row = dict(stored)
        truth = maps_by_row.pop("truth", None)
        splits = {
            value: tuple(read_split(folder / name, (rows, columns)) for name in names)
            for value, names in content["splits"].items()
        }
        plain_fields = {name: content[name] for name in _PLAIN_FIELDS}
        plain_fields |= {name: content[name] for name in _LATER_FIELDS if name in content}
        arguments = plain_fields | {
            "shape": (rows, columns),
            "legend": tuple(LandClass(**fields) for fields in content["legend"]),
            "methods": methods,
            "splits": splits,
            "runs": tuple(map(_run_from_json, content["runs"])),
            "failures": tuple(Failure(**fields) for fields in content["failures"]),
            "maps": {methods[int(row)]: ids for row, ids in maps_by_row.items()},
            "truth": truth,
            "notes": _notes_from_json(content),
        }
        return arguments, content["format_version"]


def _run_as_json(run: RunResult) -> dict[str, Any]:
    return {**vars(run), "note_details": _note_details(run.notes)}


def _run_from_json(stored: Mapping[str, Any]) -> RunResult:
    fields = {name: with_tuples(value) for name, value in stored.items() if name != "note_details"}
    fields["notes"] = _notes_from_json(stored)
    return RunResult(**fields)


def _note_details(notes: Iterable[str]) -> list[dict[str, Any]]:
    """Return what it takes to word notes for each reader again, once they have been stored."""
    return [note_details(note if isinstance(note, Note) else Note(note), "python") for note in notes]


def _notes_from_json(stored: Mapping[str, Any]) -> tuple[str, ...]:
    if "note_details" in stored:
        return tuple(map(note_from_details, stored["note_details"]))
    return tuple(stored["notes"])


class SavedContents(NamedTuple):
    """The method and key of each run of a saved comparison, and the paths of its splits within its folder."""

    runs: list[tuple[str, str]]
    split_names: set[str]


def saved_contents(folder: Path) -> SavedContents:
    """Return what a folder's ``comparison.json`` lists, or nothing if it has none that can be read."""
    with suppress(InputError), reading(folder, "a comparison"):
        content = json.loads((folder / COMPARISON_FILE).read_bytes())
        runs = [(run["method"], run["key"]) for run in content["runs"]]
        names = {name for at_value in content["splits"].values() for name in at_value}
        # These files are deleted when the comparison is replaced, so no name may lead out of their folder.
        safe_names = {name for name in names if name.startswith(f"{SPLITS_FOLDER}/") and ".." not in Path(name).parts}
        return SavedContents(runs, safe_names)
    return SavedContents([], set())


@dataclass(frozen=True)
class RunStore:
    """A folder with a file for each finished run, named by its key. Nothing in it is ever replaced by another run."""

    folder: Path

    def checkpoints(self, key: str) -> Path:
        """Return the folder in which an unfinished run keeps the checkpoints of its training."""
        return self.folder / f"{key}.partial"

    def get(self, key: str) -> tuple[RunResult, Array] | None:
        """Return a run's result and its map, or None if it is not stored or its file is damaged."""
        with suppress(InputError), reading(key, "a run"), np.load(self.folder / f"{key}.npz") as stored:
            return _run_from_json(json.loads(str(stored["result"]))), stored["map"]
        return None

    def put(self, result: RunResult, picture: Array) -> None:
        """Store a finished run with its map, whole or not at all, and delete its checkpoints."""
        draft = self.folder / f"{result.key}.{uuid4().hex[:8]}.draft"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                np.savez_compressed(file, result=json.dumps(_run_as_json(result)), map=picture)
            draft.replace(self.folder / f"{result.key}.npz")
        except OSError as error:
            raise OutputError(
                "Cannot store a run in {folder}: {cause}. Check the space there.", folder=self.folder, cause=error
            ) from error
        finally:
            with suppress(OSError):
                draft.unlink()
        shutil.rmtree(self.checkpoints(result.key), ignore_errors=True)
