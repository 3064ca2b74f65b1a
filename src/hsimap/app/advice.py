"""What the page says of the live map in sentences: facts about its classes, the label check, and advice."""

from dataclasses import replace
from itertools import islice
from typing import Any

from hsimap.accuracy.label_check import OFFERED_FOR_REVIEW
from hsimap.app.fitted_map import Check
from hsimap.app.improving import Doubt, doubts
from hsimap.app.live_map import FitState
from hsimap.app.storage.workspace import Contents
from hsimap.core.messages import counted, listing
from hsimap.report.text import NOTHING_TO_JUDGE, recognition_statement

_WIDE_RANGE = 0.2  # an estimate whose likely range of accuracy is wider than this needs more labels
_GO_TO_IMPROVE = {"text": "Improve goes to the places where a label helps most.", "step": "improve"}


def class_facts(check: Check | None, mapped_id: int, contents: Contents) -> str:
    """Say how a class's labels fared when they were held out."""
    if check is None:
        return ""
    for entry in check.found.recognition:
        if check.mapped_class(entry.name).id == mapped_id:
            taken_for = {check.present_name(name, contents): count for name, count in entry.taken_for.items()}
            return recognition_statement(replace(entry, taken_for=taken_for))
    return ""


def label_review(latest: FitState, contents: Contents) -> tuple[list[Doubt], str]:
    """Return the labels to offer for review, and a sentence on what the check has found."""
    if latest.labels_map is None:
        return [], "The labels are checked once there is a map."
    findings = latest.labels_map.findings
    check = findings.check
    if findings.problem:
        return [], "The labels could not be checked."
    if check is None:
        return [], "The labels are being checked."
    if not check.found.doubtful:
        return [], NOTHING_TO_JUDGE
    first_to_review = check.found.to_review
    groups = [*first_to_review, *(group for group in check.found.doubtful if group not in first_to_review)]
    offered = list(islice(doubts(groups, check, contents), OFFERED_FOR_REVIEW))
    if not offered:
        return [], "No doubtful label is left to review."
    subject = "These labels fit" if len(offered) > 1 else "This label fits"
    return offered, f"{subject} least well with the others. That need not be a mistake, but it is worth a second look."


def advice(latest: FitState, contents: Contents) -> dict[str, Any] | None:
    """Return the most urgent advice as ``text``, with the ``step`` of the app in which to follow it, if any.

    It rests on the map of the labels alone. There is no advice until that has its estimate.
    """
    fitted = latest.labels_map
    assert fitted is not None
    findings = fitted.findings
    if findings.accuracy is None:
        return None
    check = findings.check if findings.is_checked else None
    suspects = list(doubts(check.found.suspects, check, contents)) if check else []
    if suspects:
        subject = counted(len(suspects), "label resembles", "labels resemble")
        return {"text": f"{subject} another class, by the other labels.", "step": "improve"}
    if latest.learned_map:  # the rest is about the estimate, which the sample has replaced
        return _GO_TO_IMPROVE

    name_by_id = {entry.id: entry.name for entry in contents.label_file.legend}
    group_counts = zip(fitted.labels.legend, fitted.labels.group_counts, strict=True)
    in_one_place = [name_by_id.get(entry.id, entry.name) for entry, count in group_counts if count < 2]
    if in_one_place:
        return {"text": f"These need labels in at least two places, well apart: {listing(in_one_place, 3)}."}

    low, high = findings.accuracy.overall_interval or (0, 1)
    if high - low > _WIDE_RANGE:
        return {"text": "To narrow the range, add labels in more places, apart from the others."}

    if check and check.found.confused_pairs:
        pair = check.found.confused_pairs[0]
        names = " and ".join(check.present_name(name, contents) for name in (pair.first, pair.second))
        return {"text": f"{names} can hardly be told apart. Merge them, or give them more labels."}

    return _GO_TO_IMPROVE
