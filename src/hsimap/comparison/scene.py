"""A scene made ready for comparing methods, and its splits."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hsimap.accuracy.independent_labels import testing_labels
from hsimap.accuracy.splits import RULES, split_labels
from hsimap.accuracy.usable_labels import training_labels
from hsimap.comparison.runs import Split
from hsimap.comparison.split_files import read_splits
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels
from hsimap.core.messages import counted, listing
from hsimap.core.model import Run
from hsimap.io.labels.opening import join_labels

RUNS = 10


@dataclass(frozen=True)
class LabelledScene:
    """``given`` is the split that the user made by bringing separate test labels."""

    cube: Cube
    truth: Labels
    given: Split | None = None

    @classmethod
    def of(cls, cube: Cube, labels: Labels, test: Labels | None = None) -> LabelledScene:
        labels.refuse_library("be divided into training and test pixels")
        drawn, labels = labels, training_labels(labels, cube)
        if test is None:
            return cls(cube, labels)
        if test.is_sample:
            raise InputError(
                f"{test.name} is a stratified sample, whose points count by their weights, and a comparison counts "
                "pixels. Give it to `hsimap classify --test`, once for each method."
            )
        test = testing_labels(test, drawn, labels.legend, cube, None)
        train_pixels, test_pixels = (cube.grid.flatten(part.positions) for part in (labels, test))
        return cls(cube, join_labels([labels, test]), Split("given test labels", 0, train_pixels, test_pixels))

    @cached_property
    def digest(self) -> str:
        """Of every value that a method can read, and of the labels."""
        digest = hashlib.sha256(str(self.cube.shape).encode())
        for strip in self.cube.strips(self.cube.grid.window):
            digest.update(np.nan_to_num(self.cube.read(strip), copy=False, nan=np.inf).astype("<f4").tobytes())
        digest.update(np.c_[self.truth.positions, self.truth.classes].astype("<i8").tobytes())
        return digest.hexdigest()

    @cached_property
    def _pixels(self) -> Array:
        return self.truth.grid.flatten(self.truth.positions)

    def labels_at(self, pixels: Array) -> Labels:
        """The pixels of one side of a split. Labels that the user divided keep their polygons whole."""
        chosen = np.isin(self._pixels, pixels)
        return self.truth.select(chosen) if self.given else self.truth.split_off(chosen, "a split")

    def splits(self, source: str | Path | None, runs: int | None, seed: int | None) -> tuple[Split, ...]:
        """One for each run, from a rule or from files. Without a ``source``, the given one."""
        if source is None and self.given:
            return self.checked([self.given], "the test labels", runs or RUNS, seed)
        text = str(source).strip()
        if text.partition(":")[0].lower() in RULES:
            drawn = [self._draw(text.lower(), (seed or 0) + run) for run in range(runs or RUNS)]
            return self.checked(drawn, text, runs, None)
        if not (path := Path(text).expanduser()).exists():
            raise InputError(
                f"'{text}' is neither a saved split nor a rule. The rules are {listing(RULES)}, as in count:10."
            )
        return self.checked(read_splits(path, self.cube.grid.shape), text, runs, seed)

    def _draw(self, rule: str, seed: int) -> Split:
        parts = split_labels(self.truth, rule, seed)
        return Split(rule, seed, *(self.truth.grid.flatten(part.positions) for part in parts))

    def checked(self, splits: list[Split], name: str, runs: int | None, seed: int | None) -> tuple[Split, ...]:
        """The first ``runs`` of some splits, or a single one with several seeds. Refuse any that is of no use."""
        if len(splits) == 1:
            splits = [replace(splits[0], seed=splits[0].seed + run) for run in range(runs or 1)]
        if runs and runs > len(splits):
            raise InputError(
                f"{name} holds {counted(len(splits), 'split')}, and {runs} runs were asked for. Ask for fewer."
            )
        splits = [split if seed is None else replace(split, seed=seed + run) for run, split in enumerate(splits[:runs])]
        for split in splits:
            Run(split.seed)  # refuses one that is out of range
            if strays := int(np.sum(~np.isin(np.r_[split.train, split.test], self._pixels))):
                raise InputError(
                    f"{name} names {counted(strays, 'pixel')} with no usable label in {self.truth.name}. Give the "
                    "labels and the mask that it was made with."
                )
            if not len(split.test) or len(np.unique(self.labels_at(split.train).classes)) < 2:
                lack = "fewer than two classes to train on" if len(split.test) else "no pixel to test on"
                raise InputError(
                    f"With seed {split.seed}, the split {name} leaves {lack} in {self.truth.name}. "
                    "Choose another --split, such as count:10."
                )
        return tuple(splits)
