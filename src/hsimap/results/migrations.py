"""Bringing the folders that hsimap 0.1 (format 1) and 0.2 (format 2) saved to today's format.

Those releases did not record a result's provenance, and kept notes as plain text. So this module, and no other,
recovers facts from files that were written for other purposes: the training pixels from ``label-need.tif``, the
pictures from ``report.html``, and the files and options of a note from its words.
"""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.messages import Command, File, Message, Option, setting, stored_form
from hsimap.core.notes import Audience, Level, Note, note_details
from hsimap.io.outputs.digests import digest_of, is_listed
from hsimap.mapping.hectares import pixels_by_id
from hsimap.methods import METHODS
from hsimap.report.page import Backdrop
from hsimap.results.records import Record, map_digest

_DEFAULTS_OF_LATER_KEYS = {
    **dict.fromkeys(("title", "areas", "reducer", "min_area", "command", "job", "unmeasured_accuracy")),
    **dict.fromkeys(("importance", "zones", "feature_problems"), ()),
    **dict.fromkeys(("unused_features", "unused_pixels"), 0),
    "label_check": {"suspects": (), "confused_pairs": ()},
    "brightness": "keep",
    "merged": {},
}


def migrated_report(old: Record, record_file: Path, ids: Array) -> Record:
    """Today's ``report.json`` from an earlier one. ``ids`` are the pixels that its folder's map has now."""
    record = _DEFAULTS_OF_LATER_KEYS | old
    record["image"] = {"wavelengths_nm": None} | old["image"]
    record["about"] = old.get("about") or METHODS[old["method"]].about
    if "unmapped_share" not in old:
        mapped_pixels = sum(entry["mapped_pixels"] for entry in old["classes"])
        record["unmapped_share"] = 0.0 if "area" in old["inputs"] else 1 - mapped_pixels / ids.size
    if old["accuracy"]["basis"] == "held-out groups":  # in format 1, the overall accuracy was the cross-validated one
        record["accuracy"] = {"cross_validated": old["accuracy"]["overall"]} | old["accuracy"]

    text_reader = _TextReader(_paths_in(old))
    # Format 1 does not say which of its notes are cautions, and none may be hidden.
    details = old.get("note_details") or [{"level": "caution", "remedy": ""}] * len(old["notes"])
    record["note_details"] = [
        note_details(text_reader.note(text, entry["level"], entry["remedy"]), "terminal")
        | {"on_figures": bool(_ON_FIGURES.search(text))}
        for text, entry in zip(old["notes"], details, strict=True)
    ]
    if record["areas"]:
        record["areas"] = _whole_assessment(record)
    is_predicted = "model" in old["inputs"]
    record["provenance"] = {
        "made_by": "predict" if is_predicted else "classify",
        "input_parts": {
            role: [name] if role == "field" else stored_form(text_reader.message(name))
            for role, name in old["inputs"].items()
        },
        "lists_all_training": not is_predicted,
        "is_edited": False,
        "is_copy": False,
        "map": map_digest(ids) if _is_map_as_saved(old, record_file, ids) else None,
        "files_read": None,
    }
    return record


def _is_map_as_saved(old: Record, record_file: Path, ids: Array) -> bool:
    if "files" in old:
        return is_listed(record_file, "map.tif")
    counts = pixels_by_id(ids, max(int(ids.max()), *(entry["id"] for entry in old["classes"])) + 1)
    return all(counts[entry["id"]] == entry["mapped_pixels"] for entry in old["classes"])


def _whole_assessment(record: Record) -> Record:
    """A measured result that 0.2 saved again has only the classes and zones of its assessment under ``areas``."""
    areas = record["areas"]
    accuracy = record["accuracy"]
    names_by_id = {entry["id"]: entry["name"] for entry in record["classes"]}
    names = [names_by_id.get(entry["id"], entry["name"]) for entry in areas["classes"]]
    order = [accuracy["confusion_classes"].index(name) for name in names]
    hectares = [entry["mapped_ha"] for entry in areas["classes"]]
    details_by_text = dict(zip(record["notes"], record["note_details"], strict=True))
    mapped_pixels = sum(entry["mapped_pixels"] for entry in areas["classes"])
    return areas | {
        "map": "map.tif",
        "reference": record["inputs"]["sample"],
        "is_sample": True,
        **{key: accuracy[key] for key in ("overall", "overall_interval", "measured_share")},
        **{key: np.array(accuracy[key])[np.ix_(order, order)].tolist() for key in ("confusion", "confusion_shares")},
        "answered": accuracy["tested_pixels"],
        "outside": 0,
        "total_ha": None if None in hectares else sum(hectares),
        "not_seen_ha": None,
        "not_seen_pixels": record["image"]["rows"] * record["image"]["columns"] - mapped_pixels,
        "note_details": [details_by_text[text] for text in areas["notes"]],
    }


def migrated_assessment(old: Record) -> Record:
    """Add the details of its notes to an ``assessment.json`` of hsimap 0.2."""
    text_reader = _TextReader([old["map"], old["reference"]])
    notes = [text_reader.note(text, "caution" if text in old["cautions"] else "note", "") for text in old["notes"]]
    return old | {
        "reference": text_reader.message(old["reference"]),
        "note_details": [note_details(note, "terminal") for note in notes],
    }


def is_assessment_of(old: Record, ids: Array, classes: Iterable[tuple[int, str]]) -> bool:
    """Whether an ``assessment.json`` of hsimap 0.2 is of a map with these pixels, and these ids and names."""
    legend = repr((ids.shape, list(classes)))
    digest = digest_of(np.ascontiguousarray(ids, np.uint16).data, legend.encode())
    return bool(old.get("result", {}).get("map") == digest)


def training_pixels_in(label_priority: Array) -> Array:
    """The need for a label is 0 at the pixels that have one."""
    return np.argwhere(label_priority == 0)


def backdrop_in(page: str) -> Backdrop:
    """The pictures of the image and the labels, and the bounds of the suspect labels, in an earlier ``report.html``."""
    pictures = dict(re.findall(r'<img id="([a-z-]+)" src="(data:image/[a-z+]+;base64,[\w+/=]+)"', page))
    buttons = re.findall(r'data-row="(\d+)" data-column="(\d+)" data-bounds="([\d ]+)"', page)
    bounds = {(int(row), int(column)): bounds for row, column, bounds in buttons}
    return Backdrop(pictures.get("picture-image"), pictures.get("label-layer"), bounds)


#: Words that only the notes on a map's accuracy or on its counts had.
_ON_FIGURES = re.compile(
    "baseline|guessing|of its own training pixels|nowhere on the map|flight line that"
    "|tested pixels|zones? of|These zones"
)
#: Words of the notes that are only about the labels, and of those that limit the figures without being cautions.
_FOR_ANALYST = re.compile(
    "Some labels may be wrong|cannot test these classes|baseline|calibrated on the model's own"
    "|Not assessable|away from the labels is not known"
    r"|left out [\d,]+ of|(is|are) taken (to be|as)|were divided by that|were multiplied by"
)
_LIMIT = re.compile(
    "not masked|without a cloud mask|lies off the image|overlap, and each counts|If those are the hard ones"
)
_WORD_START = r"""(?<![^\s("'`=])"""
_SEPARATOR = r"[/\\]"
#: A folder that begins at a root, such as /, C:\, ~/ or ../, and has no spaces in it.
_ROOTED_FOLDER = rf"(?:~|\.\.?|[A-Za-z]:|\\|){_SEPARATOR}(?:[^\s/\\]+{_SEPARATOR})*"
_TYPED = (
    r"`hsimap (?P<command>\w+)[^`]*`"
    r"|--set (?P<setting>\w+)=(?P<value>\w+)"
    r"|(?<!\S)--(?P<option>[a-z][a-z-]+)"
)
#: The start of the first sentence that gives advice, or names an option or a command.
_ADVICE = re.compile(
    r"(?:^|(?<=\. ))(?=(?:Add|Check|Correct|Draw|Fill|For each|Give|Label|Look|Move|Set|Use)\b"
    r"|[^.]*(?:(?<!\S)--[a-z]|`hsimap ))"
)


def _paths_in(old: Record) -> list[str]:
    """All that may be a path among a report's inputs and the words of its command."""
    names = [name.removeprefix("fitted on ") for role, name in old["inputs"].items() if role != "field"]
    listed = [path for name in names for path in (name, *re.split(", | and ", name))]
    typed = [
        word.partition("=")[2] if word.startswith("--") else word for word in shlex.split(old.get("command") or "")
    ]
    return listed + typed


class _TextReader:
    """Finds the files, options and commands in the text of an earlier release.

    A folder's name may hold spaces, so it is recognised as the folder of one of the known ``paths``.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        folders = set()
        for path in paths:
            *parts, name = map(re.escape, re.split(_SEPARATOR, path.rstrip("/\\")))
            # The text may give only the end of a path. One word and a slash could also begin a class's name.
            ends = [parts[start:] for start in range(len(parts))]
            before_a_file = rf"(?={name}|\S+\.\w)"
            folders |= {_SEPARATOR.join([*end, "" if len(end) > 1 else before_a_file]) for end in ends}
        known = [rf"(?:(?:~|\.\.?){_SEPARATOR})*{folder}" for folder in sorted(folders, key=len, reverse=True)]
        any_folder = "|".join([*known, _ROOTED_FOLDER])
        self._pattern = re.compile(rf"{_WORD_START}(?P<file>(?:{any_folder})[^\s/\\]\S*)|{_TYPED}")

    def note(self, text: str, level: Level, remedy: str) -> Note:
        finding = text.removesuffix(f" {remedy}")
        if advice := _ADVICE.search(finding):
            finding = finding[: advice.start()].rstrip()
        remedy = text.removeprefix(finding).strip()
        audience: Audience = "everyone" if finding and not _FOR_ANALYST.search(finding) else "analyst"
        is_limit = bool(_LIMIT.search(finding))
        return Note(self.message(finding), self.message(remedy), level, audience=audience, is_limit=is_limit)

    def message(self, text: str) -> Message:
        parts: list[str] = []
        end = 0
        for match in self._pattern.finditer(text):
            parts += [text[end : match.start()], _value_of(match)]
            end = match.end()
        return Message.of_parts([*parts, text[end:]])


def _value_of(match: re.Match[str]) -> Message:
    if match["file"]:
        return File(match["file"])
    if match["command"]:
        return Command(match["command"])
    if match["setting"]:
        return setting(match["setting"], match["value"])
    return Option(match["option"].replace("-", "_"))
