"""Which of the sample's answers count, that is, which of them the figures and the map rest on.

If the figures followed every answer, their rise or fall would show whether it agreed with the map, and that would sway
the next answers. So answers begin to count in batches. An answer that is taken back or changed waits for the next batch
too, and until then counts as it was. The counted answers are kept as a `SampleFile`, and are never written to the file.
"""

from dataclasses import replace

import numpy as np

from hsimap.app.storage.sample_file import SampleFile
from hsimap.core.labels import Legend
from hsimap.io.class_values import value_key

BATCH = 10
_SMALLEST_LAST_BATCH = 5  # fewer points than this go with the batch before them


def counted_at_start(sample: SampleFile) -> SampleFile:
    """Count the whole batches of a sample that has just been opened, in the order in which its points were asked."""
    if sample.is_complete:
        return sample
    order = sample.asking_order
    most = min(int(sample.has_class.sum()), len(order) - _SMALLEST_LAST_BATCH)
    in_batches = order[sample.has_class[order]][: max(most, 0) // BATCH * BATCH]
    answers = np.where(sample.has_class, "", sample.answers)
    answers[in_batches] = sample.answers[in_batches]
    return replace(sample, answers=answers)


def counted_after_change(counted: SampleFile, sample: SampleFile) -> SampleFile:
    """Return the ``sample`` if a batch is full or it has become complete, and otherwise what counted before."""
    if sample.is_complete and not counted.is_complete:
        return sample
    is_near_the_end = 0 < len(sample.unanswered) < _SMALLEST_LAST_BATCH
    return sample if answers_waiting(counted, sample) >= BATCH and not is_near_the_end else counted


def with_renamed_classes(counted: SampleFile, before: SampleFile, after: SampleFile, lost: Legend) -> SampleFile:
    """Follow an edit of the classes, which changed the file's answers from ``before`` to ``after``.

    ``lost`` are the classes whose names are gone. An answer that was waiting for its batch goes on waiting, unless what
    counts in its place has such a name.
    """
    lost_names = {value_key(entry.name) for entry in lost}
    has_lost_name = np.array([value_key(answer) in lost_names for answer in counted.answers], bool)
    follows_the_file = counted.has_class & ((counted.answers == before.answers) | has_lost_name)
    answers = np.where(follows_the_file, after.answers, counted.answers)
    return counted if np.array_equal(answers, counted.answers) else replace(counted, answers=answers)


def answers_waiting(counted: SampleFile, sample: SampleFile) -> int:
    """Count the points that have gained, lost or changed their class since the last batch."""
    differs = counted.answers != sample.answers
    return int(np.sum(differs & (counted.has_class | sample.has_class)))


def answers_until_figures(counted: SampleFile, sample: SampleFile) -> int:
    """Count the answers that it takes to fill the next batch after which there are figures. 0 if none will come."""
    if counted.is_complete:
        return 0
    taken_back = int(np.sum(counted.has_class & (sample.answers == "")))  # most will be given again as they were
    new = answers_waiting(counted, sample) - taken_back
    missing = taken_back + max(BATCH - new, 1)
    while missing < sample.answers_needed:
        missing += BATCH
    unanswered = len(sample.unanswered)
    return missing if unanswered - missing >= _SMALLEST_LAST_BATCH else unanswered
