"""Bringing a comparison that was saved in format 1 up to date.

Format 1 has no titles, and no counts of the test pixels by class or by field. Its caution may be that of a whole study,
and it names another comparison by its full path.
"""

from __future__ import annotations

from dataclasses import fields, replace
from typing import TYPE_CHECKING

import numpy as np

from hsimap.comparison.names import SHIPPED_NAME, distinct, method_title, title_in_a_paper
from hsimap.comparison.runs import ONE_EPOCH, QUICK, RunResult
from hsimap.comparison.significance import field_numbers, with_field_counts
from hsimap.core.arrays import Array
from hsimap.core.groups import find_groups
from hsimap.core.messages import File
from hsimap.methods import METHODS
from hsimap.report.pictures import at_picture_size

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

_CUT_DOWN = "Cut down for a CPU"


def from_format_1(compared: Comparison) -> Comparison:
    compared = replace(compared, label=_own_label(compared), scale=scale_of_label(compared.label))
    runs = tuple(replace(run, source=_source_name(run.source)) for run in compared.runs)
    titles = {run.method: _title(run, compared) for run in runs}
    return _with_counts(replace(compared, runs=runs, titles=distinct(titles)))


def scale_of_label(label: str | None) -> str | None:
    """Tell the scale of a study by its caution, which is all that format 1 has of it. The full scale has none."""
    if label == QUICK:
        return "quick"
    return "laptop" if label and label.startswith(_CUT_DOWN) else None


def _own_label(compared: Comparison) -> str | None:
    """Keep of a study's caution what is true of this comparison."""
    label = compared.label or ""
    if _CUT_DOWN in label:
        is_timing = any(run.method == "presnet" and run.settings.get("epochs") == "1" for run in compared.runs)
        return ONE_EPOCH if is_timing else None
    return QUICK if QUICK in label else compared.label


def _source_name(source: str | None) -> str | None:
    if source is None or SHIPPED_NAME.fullmatch(source):
        return source
    return File(source).words_for("client")


def _title(run: RunResult, compared: Comparison) -> str:
    """Give a row a title if its name is that of one of our methods, and its settings show that it is that method."""
    if compared.scale or SHIPPED_NAME.fullmatch(run.source or ""):
        return title_in_a_paper(run.method)
    method = METHODS.get(run.method.partition("@")[0].rpartition("+")[2])
    if method is None:
        return run.method
    known = {"brightness", "dims", "reduce", *(field.name for field in fields(method))}
    is_ours = all(setting.partition(".")[0] in known for setting in run.settings)
    return method_title(run.method) if is_ours else run.method


def _with_counts(compared: Comparison) -> Comparison:
    """Count each run's test pixels in the saved labels, and by field where its map was saved too.

    Of a large scene only a picture's pixels were saved. They are then a regular sample of the test pixels.
    """
    truth = compared.truth
    if truth is None:
        return compared
    positions = np.argwhere(truth > 0)
    class_ids = truth[truth > 0]
    field_of_pixel = field_numbers(positions, find_groups(positions, class_ids))

    def counted(run: RunResult) -> RunResult:
        is_test = _test_mask(compared, run)[truth > 0]
        by_class = [int(np.sum(class_ids[is_test] == land_class.id)) for land_class in compared.legend]
        run = replace(run, tested_by_class=tuple(by_class))
        if run.run or run.value != compared.values[-1] or run.method not in compared.maps:
            return run
        is_right = compared.maps[run.method][truth > 0] == class_ids
        return with_field_counts(run, field_of_pixel[is_test], is_right[is_test])

    return replace(compared, runs=tuple(map(counted, compared.runs)))


def _test_mask(compared: Comparison, run: RunResult) -> Array:
    mask = np.zeros(compared.shape, bool)
    mask.flat[compared.splits[run.value][run.run].test] = True
    return at_picture_size(mask)
