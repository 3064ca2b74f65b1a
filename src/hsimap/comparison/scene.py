"""The cube and the ground truth of a comparison, and their splits into training and test pixels.

A `Split` holds only the numbers of its pixels. This module draws splits by a rule or reads saved ones, checks them,
and turns their two sides back into `Labels`.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hsimap.accuracy.independent_labels import testing_labels
from hsimap.accuracy.splits import RULES, split_labels
from hsimap.accuracy.usable_labels import training_labels
from hsimap.comparison.runs import Split
from hsimap.comparison.significance import field_numbers
from hsimap.comparison.split_files import read_splits
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels
from hsimap.core.messages import Command, File, Option, counted, listing
from hsimap.core.model import Run
from hsimap.io.labels.opening import join_labels

DEFAULT_RUNS = 10


@dataclass(frozen=True)
class LabelledScene:
    """A cube with its ground truth.

    Attributes
    ----------
    truth
        All the usable labels, both those that may train and those that may test.
    given, given_training
        If the user brought separate test labels: the split that this makes, and the labels on its training side.
    """

    cube: Cube
    truth: Labels
    given: Split | None = None
    given_training: Labels | None = None

    @classmethod
    def of(cls, cube: Cube, labels: Labels, test: Labels | None = None) -> LabelledScene:
        """Keep the labels, and any test labels, that `classify` would use on this cube."""
        labels.refuse_library("be divided into training and test pixels")
        usable = training_labels(labels, cube)
        if test is None:
            return cls(cube, usable)
        if test.is_sample:
            raise InputError(
                "{file} is a stratified sample, whose points count by their weights, and a comparison counts "
                "pixels. Give it to {classify}, once for each method.",
                file=test.name,
                classify=Command("classify", Option("test")),
            )
        test = testing_labels(test, labels, usable.legend, cube, None)
        given = Split("given test labels", 0, _pixel_numbers(usable), _pixel_numbers(test))
        return cls(cube, join_labels([usable, test]), given, usable)

    @cached_property
    def digest(self) -> str:
        """A digest of the cube's values and the labels, by which saved comparisons are known to be of the same data."""
        digest = hashlib.sha256(str(self.cube.shape).encode())
        for strip in _values_as_bytes(self.cube):
            digest.update(strip)
        digest.update(np.c_[self.truth.positions, self.truth.classes].astype("<i8").tobytes())
        return digest.hexdigest()

    @cached_property
    def full_digest(self) -> str:
        """Like `digest`, but also of what else affects a run: each line of a mosaic, and the labels' groups."""
        digest = hashlib.sha256(self.digest.encode())
        if len(self.cube.parts) > 1:
            for part in self.cube.parts:
                digest.update(str(part.extent).encode())
                for strip in _values_as_bytes(part.cube):
                    digest.update(strip)
        digest.update(self._fields.astype("<i8").tobytes())
        if self.given_training is not None:
            digest.update(self.given_training.groups.astype("<i8").tobytes())
        return digest.hexdigest()

    def training_side(self, split: Split) -> Labels:
        """Return the labels that train in a split, as `classify` would prepare them had it been given these alone."""
        if self.given and self.given_training is not None and np.array_equal(split.train, self.given.train):
            return self.given_training
        return training_labels(self._labels_at(split.train), self.cube)

    def test_side(self, split: Split) -> Labels:
        """Return the labels that test in a split, in the legend of the whole ground truth."""
        return self._labels_at(split.test)

    def test_fields(self, split: Split) -> Array:
        """Return the number of the field in which each pixel of `test_side` lies."""
        return self._fields[np.isin(self._truth_pixels, split.test)]

    @cached_property
    def _fields(self) -> Array:
        return field_numbers(self.truth.positions, self.truth.groups)

    @cached_property
    def _truth_pixels(self) -> Array:
        return _pixel_numbers(self.truth)

    def _labels_at(self, pixels: Array) -> Labels:
        return self.truth.split_off(np.isin(self._truth_pixels, pixels), "a split")

    def splits(self, source: str | Path | None, runs: int | None, seed: int | None) -> tuple[Split, ...]:
        """Return one split for each run. ``source`` is a rule, the path of saved splits, or None for the given one."""
        if source is None and self.given:
            return self.checked([self.given], "the test labels", runs or DEFAULT_RUNS, seed)
        text = str(source).strip()
        rule_name, _, _ = text.lower().partition(":")
        if rule_name in RULES:
            drawn = [self._draw(text.lower(), (seed or 0) + run) for run in range(runs or DEFAULT_RUNS)]
            return self.checked(drawn, text, runs, None)
        path = Path(text).expanduser()
        if not path.exists():
            raise InputError(
                f"'{text}' is neither a saved split nor a rule. The rules are {listing(RULES)}, as in count:10."
            )
        return self.checked(read_splits(path, self.cube.grid.shape), File(text), runs, seed)

    def _draw(self, rule: str, seed: int) -> Split:
        train, test = split_labels(self.truth, rule, seed)
        # As in `classify`, no suggested point tests, nor a sensor pixel that also trains. Outside a mosaic the ground
        # truth has each sensor pixel only once, so the cube need not be read again to find those.
        if len(test) and (test.is_suggested.any() or len(self.cube.parts) > 1):
            test = testing_labels(replace(test, weights=None), train, self.truth.legend, self.cube, None)
        return Split(rule, seed, _pixel_numbers(train), _pixel_numbers(test))

    def checked(self, splits: list[Split], name: str, runs: int | None, seed: int | None) -> tuple[Split, ...]:
        """Return the first ``runs`` of some splits, and refuse any that cannot be used on this scene.

        A single split is repeated, with a new seed for each run. A ``seed`` replaces that of the first run, and those
        of the others count up from it. ``name`` tells the user which splits an error is about.
        """
        if len(splits) == 1:
            splits = [replace(splits[0], seed=splits[0].seed + run) for run in range(runs or 1)]
        if runs and runs > len(splits):
            raise InputError(
                "{name} holds {splits}, and {runs} runs were asked for. Ask for fewer.",
                name=name,
                splits=counted(len(splits), "split"),
                runs=runs,
            )
        splits = splits[:runs]
        if seed is not None:
            splits = [replace(split, seed=seed + run) for run, split in enumerate(splits)]
        for split in splits:
            self._check(split, name)
        return tuple(splits)

    def _check(self, split: Split, name: str) -> None:
        Run(split.seed)  # refuses a seed that is out of range
        unlabelled = np.count_nonzero(~np.isin(np.r_[split.train, split.test], self._truth_pixels))
        if unlabelled:
            raise InputError(
                "{name} names {pixels} with no usable label in {truth}. Give the labels and the mask that it was "
                "made with.",
                name=name,
                pixels=counted(unlabelled, "pixel"),
                truth=self.truth.name,
            )
        training_classes = np.unique(self._labels_at(split.train).classes)
        if not len(split.test) or len(training_classes) < 2:
            raise InputError(
                "With seed {seed}, the split {name} leaves {lack} in {truth}. Choose another {split}, such as "
                "count:10.",
                seed=split.seed,
                name=name,
                lack="fewer than two classes to train on" if len(split.test) else "no pixel to test on",
                truth=self.truth.name,
                split=Option("split"),
            )


def _pixel_numbers(labels: Labels) -> Array:
    """Return the index of each labelled pixel among all the scene's pixels, in reading order."""
    return labels.grid.flatten(labels.positions)


def _values_as_bytes(cube: Cube) -> Iterator[bytes]:
    """Yield a cube's values strip by strip. NaN has many bit patterns, so nodata is written as infinity."""
    for strip in cube.strips(cube.grid.window):
        yield np.nan_to_num(cube.read(strip), copy=False, nan=np.inf).astype("<f4").tobytes()
