"""``comparison.json`` with its maps, and the store of single runs from which a comparison resumes."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from hsimap.comparison.runs import Failure, RunResult
from hsimap.comparison.split_files import FOLDER, read_split, split_names, write_split
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, OutputError, reading
from hsimap.core.labels import LandClass
from hsimap.io.outputs.digests import write_record

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

FORMAT_VERSION = 1
COMPARISON_FILE, MAPS_FILE = "comparison.json", "maps.npz"
_PLAIN_FIELDS = ("scene", "shape", "data", "methods", "sweep", "notes", "versions", "command", "label")


def write_comparison(folder: Path, compared: Comparison) -> None:
    """All that `read_comparison` needs. It comes last, since it records the files that lie in the folder."""
    names = split_names(compared.splits)
    files = {name: split for value in names for name, split in zip(names[value], compared.splits[value], strict=True)}
    for name, split in files.items():
        write_split(folder / name, split, compared.shape)
    pictures: dict[str, Any] = {str(compared.methods.index(name)): ids for name, ids in compared.maps.items()}
    if compared.truth is not None:
        pictures["truth"] = compared.truth
    np.savez_compressed(folder / MAPS_FILE, **pictures)
    content = {"format_version": FORMAT_VERSION} | {name: getattr(compared, name) for name in _PLAIN_FIELDS}
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in (content | {"splits": names}).items()]
    for name in "legend", "failures", "runs":  # a line for each keeps a long sweep small and readable
        entries = ",".join(f"\n {json.dumps(asdict(entry), allow_nan=False)}" for entry in getattr(compared, name))
        lines.append(f'"{name}": [{entries}]')
    write_record(folder / COMPARISON_FILE, "{\n" + ",\n".join(lines) + "\n}")


def read_comparison(folder: Path) -> dict[str, Any]:
    """The fields of a `Comparison`."""
    with reading(folder, "a comparison", "Give the folder that hsimap compare wrote."):
        content = json.loads((folder / COMPARISON_FILE).read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a later hsimap. Upgrade hsimap to read it.")
        rows, columns = content["shape"]
        methods = tuple(content["methods"])
        with np.load(folder / MAPS_FILE) as stored:
            pictures = dict(stored)
        return {name: content[name] for name in _PLAIN_FIELDS} | {
            "shape": (rows, columns),
            "legend": tuple(LandClass(**entry) for entry in content["legend"]),
            "methods": methods,
            "splits": {
                value: tuple(read_split(folder / name, (rows, columns)) for name in names)
                for value, names in content["splits"].items()
            },
            "runs": tuple(map(_run_result, content["runs"])),
            "failures": tuple(Failure(**entry) for entry in content["failures"]),
            "maps": {methods[int(index)]: ids for index, ids in pictures.items() if index != "truth"},
            "truth": pictures.get("truth"),
            "notes": tuple(content["notes"]),
        }


def contents_of(folder: Path) -> tuple[list[tuple[str, str]], set[str]]:
    """The method and key of each run of a comparison, and the names of its splits, even if those files are gone."""
    with suppress(InputError), reading(folder, "a comparison"):
        content = json.loads((folder / COMPARISON_FILE).read_bytes())
        splits = {name for names in content["splits"].values() for name in names}
        inside = {name for name in splits if name.startswith(f"{FOLDER}/") and ".." not in Path(name).parts}
        return [(run["method"], run["key"]) for run in content["runs"]], inside
    return [], set()


def _run_result(entry: Mapping[str, Any]) -> RunResult:
    return RunResult(**{**entry, "recalls": tuple(entry["recalls"]), "notes": tuple(entry["notes"])})


@dataclass(frozen=True)
class RunStore:
    """A folder with a file for each finished run, named by its key. Nothing in it is ever replaced by another run."""

    folder: Path

    def checkpoints(self, key: str) -> Path:
        return self.folder / f"{key}.partial"

    def get(self, key: str) -> tuple[RunResult, Array] | None:
        """A run and its map. One that cannot be read is as good as not made."""
        with suppress(InputError), reading(key, "a run"), np.load(self.folder / f"{key}.npz") as stored:
            return _run_result(json.loads(str(stored["result"]))), stored["map"]
        return None

    def put(self, result: RunResult, picture: Array) -> None:
        draft = self.folder / f"{result.key}.{uuid4().hex[:8]}.draft"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                np.savez_compressed(file, result=json.dumps(asdict(result)), map=picture)
            draft.replace(self.folder / f"{result.key}.npz")
        except OSError as error:
            raise OutputError(f"Cannot store a run in {self.folder}: {error}. Check the space there.") from error
        finally:
            with suppress(OSError):
                draft.unlink()
        shutil.rmtree(self.checkpoints(result.key), ignore_errors=True)
