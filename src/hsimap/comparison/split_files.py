"""Saved splits: one .npz for each run, with masks that any tool can read."""

import re
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from hsimap.comparison.runs import Split, Splits
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import counted, listing

FORMAT_VERSION = 1
FOLDER = "splits"


def split_names(splits: Splits) -> dict[str, list[str]]:
    """Each split's path within a comparison. Where a sweep varies the splits, each of its values has a folder."""
    varied = len({tuple((split.digest, split.seed) for split in by_run) for by_run in splits.values()}) > 1
    names = {}
    for number, (value, by_run) in enumerate(splits.items(), start=1):
        rule = re.sub("[^a-z0-9.]+", "-", by_run[0].rule.lower())[-40:]
        folder = f"{FOLDER}/{number}-{rule}" if varied else FOLDER
        names[value] = [f"{folder}/run-{run}.npz" for run in range(len(by_run))]
    return names


def _numbered_files(folder: Path) -> list[Path]:
    """The split files directly in a folder, by run."""
    numbered = {path: re.fullmatch(r"run-([0-9]+)\.npz", path.name) for path in folder.glob("*.npz")}
    return [path for _, path in sorted((int(match[1]), path) for path, match in numbered.items() if match)]


def write_split(path: Path, split: Split, shape: tuple[int, int]) -> None:
    train, test = np.zeros((2, *shape), bool)
    train.flat[split.train] = test.flat[split.test] = True
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, format_version=FORMAT_VERSION, rule=split.rule, seed=split.seed, train=train, test=test)


def split_files_in(path: Path) -> list[Path]:
    """A split file, those in a folder, or those of a comparison."""
    if not path.is_dir():
        return [path]
    folder = path / FOLDER if (path / FOLDER).is_dir() else path
    if files := _numbered_files(folder):
        return files
    if inner := [str(child) for child in sorted(folder.iterdir()) if child.is_dir() and _numbered_files(child)]:
        raise InputError(f"{path} holds the splits of a sweep. Give one of its folders: {listing(inner)}.")
    raise InputError(f"{path} holds no split named like run-0.npz. Give the folder of a comparison.")


def read_splits(path: Path, shape: tuple[int, int]) -> list[Split]:
    return [read_split(file, shape, run) for run, file in enumerate(split_files_in(path))]


def read_split(path: Path, shape: tuple[int, int], seed: int = 0) -> Split:
    """Only ``train`` and ``test`` are required. A pixel belongs to one where it is above 0."""
    with (
        reading(path, "a split", "Give an .npz file with the masks train and test."),
        path.open("rb") as file,
        NpzFile(file) as stored,
    ):
        if int(stored.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later hsimap. Upgrade hsimap to read it.")
        train, test = (_pixels(path, stored[name], shape) for name in ("train", "test"))
        split = Split(str(stored.get("rule", path.name)), int(stored.get("seed", seed)), train, test)
    if shared := len(np.intersect1d(train, test)):
        raise InputError(
            f"{path} both trains and tests on {counted(shared, 'pixel')}. Give each pixel to one of the two."
        )
    return split


def _pixels(path: Path, mask: Array, shape: tuple[int, int]) -> Array:
    if mask.shape != shape:
        raise InputError(f"{path} has masks of shape {mask.shape}, and the image is {shape}. Give this scene's split.")
    return np.flatnonzero(mask > 0)
