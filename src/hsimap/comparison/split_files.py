"""Splits as files that any tool can read or write.

Each run has a file ``run-N.npz``, with two masks of the image's rows and columns, ``train`` and ``test``. Ours also
hold the ``rule`` and the ``seed`` that drew the split, and a ``format_version``.
"""

import re
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from hsimap.comparison.runs import Split, Splits
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import counted, listing

FORMAT_VERSION = 1
SPLITS_FOLDER = "splits"
_MAX_RULE_LENGTH = 40  # characters in a folder's name, since a rule may be a long path


def split_names(splits: Splits) -> dict[str, list[str]]:
    """Return the path of each split within a comparison's folder, by the sweep's value and then by run.

    The paths are like ``splits/run-0.npz``. Where a sweep varies the splits, each of its values has a folder, as in
    ``splits/2-count-5/run-0.npz``.
    """
    distinct_series = {tuple((split.digest, split.seed) for split in by_run) for by_run in splits.values()}
    names = {}
    for number, (value, by_run) in enumerate(splits.items(), start=1):
        folder = SPLITS_FOLDER
        if len(distinct_series) > 1:
            rule = re.sub("[^a-z0-9.]+", "-", by_run[0].rule.lower())
            folder += f"/{number}-{rule[-_MAX_RULE_LENGTH:]}"
        names[value] = [f"{folder}/run-{run}.npz" for run in range(len(by_run))]
    return names


def write_split(path: Path, split: Split, shape: tuple[int, int]) -> None:
    train = np.zeros(shape, bool)
    train.flat[split.train] = True
    test = np.zeros(shape, bool)
    test.flat[split.test] = True
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, format_version=FORMAT_VERSION, rule=split.rule, seed=split.seed, train=train, test=test)


def split_files_in(path: Path) -> list[Path]:
    """Return the split files that a path stands for. It may be one file, a folder of them, or a comparison's folder."""
    if not path.is_dir():
        return [path]
    folder = path / SPLITS_FOLDER if (path / SPLITS_FOLDER).is_dir() else path
    files = _numbered_files(folder)
    if files:
        return files
    sweep_folders = [child for child in sorted(folder.iterdir()) if child.is_dir() and _numbered_files(child)]
    if sweep_folders:
        raise InputError(
            "{folder} holds the splits of a sweep. Give one of its folders: {choices}.",
            folder=path,
            choices=listing(sweep_folders),
        )
    raise InputError("{folder} holds no split named like run-0.npz. Give the folder of a comparison.", folder=path)


def _numbered_files(folder: Path) -> list[Path]:
    """Return the split files directly in a folder, in the order of their runs."""
    numbered = []
    for path in folder.glob("*.npz"):
        if match := re.fullmatch(r"run-([0-9]+)\.npz", path.name):
            numbered.append((int(match[1]), path))
    return [path for _, path in sorted(numbered)]


def read_splits(path: Path, shape: tuple[int, int]) -> list[Split]:
    """Read all the splits that a path stands for. One that states no seed gets its run's number."""
    return [read_split(file, shape, default_seed=run) for run, file in enumerate(split_files_in(path))]


def read_split(path: Path, shape: tuple[int, int], default_seed: int = 0) -> Split:
    """Read one split. Only ``train`` and ``test`` are required, and a pixel belongs to one where that is above 0."""
    with (
        reading(path, "a split", "Give an .npz file with the masks train and test."),
        path.open("rb") as file,
        NpzFile(file) as stored,
    ):
        if int(stored.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
            raise InputError("{file} was written by a later hsimap. Upgrade hsimap to read it.", file=path)
        train = _pixels_in(stored["train"], shape, path)
        test = _pixels_in(stored["test"], shape, path)
        rule = str(stored.get("rule", path.name))
        seed = int(stored.get("seed", default_seed))
    overlap = np.intersect1d(train, test)
    if len(overlap):
        raise InputError(
            "{file} both trains and tests on {pixels}. Give each pixel to one of the two.",
            file=path,
            pixels=counted(len(overlap), "pixel"),
        )
    return Split(rule, seed, train, test)


def _pixels_in(mask: Array, shape: tuple[int, int], path: Path) -> Array:
    """Return the numbers, in reading order, of the pixels that a mask marks."""
    if mask.shape != shape:
        raise InputError(
            "{file} has masks of shape {mask_shape}, and the image is {shape}. Give this scene's split.",
            file=path,
            mask_shape=mask.shape,
            shape=shape,
        )
    return np.flatnonzero(mask > 0)
