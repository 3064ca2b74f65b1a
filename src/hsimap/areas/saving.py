"""The folder of an assessment: its tables, and the map's report with the measured figures."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hsimap.areas.origin import Origin
from hsimap.core.errors import OutputError
from hsimap.io.outputs.digests import recorded_output, write_record
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged
from hsimap.report.area_tables import ZONES_FILE, areas_csv, assessment_record, record_text, zones_csv
from hsimap.results.measured_areas import as_assessed, is_measured, map_digest
from hsimap.results.result import (
    AREAS_FILE,
    ASSESSMENT_FILE,
    PAGE_FILE,
    REPORT_FILE,
    Result,
    result_output,
    write_page,
)

if TYPE_CHECKING:
    from hsimap.areas.assess import Assessment


def assessment_output(folder: str | Path, optional: dict[str, bool] | None = None) -> Output:
    return recorded_output("assessment", folder, (AREAS_FILE, ASSESSMENT_FILE), optional=optional)


def save_assessment(assessment: Assessment, origin: Origin, folder: Path, overwrite: bool) -> None:
    """In the folder of the result itself, the page and the zones are replaced unasked: report.json still has all."""
    assessment_output(folder).check(overwrite)
    record, result, zones = assessment_record(assessment), origin.result, assessment.zones
    holds_result = (folder / REPORT_FILE).exists()
    there = _result_in(folder, origin) if holds_result else None
    page = there or (result if is_measured(record) else None)
    if page and holds_result and not there:
        raise OutputError(f"{folder} holds another map, whose report would be replaced. Choose another --out.")
    if page:
        record["result"] = {"map": map_digest(page), "folder": "." if there else _way_to(origin.folder, folder)}
    zones = zones or (there.zones if there else ())
    files = {PAGE_FILE: bool(page), ZONES_FILE: bool(zones)}
    if holds_result and not there:
        files = {name: written for name, written in files.items() if written}
    output = ours = assessment_output(folder, files)
    if there:
        output = replace(ours, untouched=lambda path: _of_result(path) or ours.untouched(path))
    with staged(output, overwrite or bool(there)) as draft:
        (draft / AREAS_FILE).write_bytes(areas_csv(assessment))
        if zones:
            (draft / ZONES_FILE).write_bytes(zones_csv(zones))
        if page:
            write_page(draft / PAGE_FILE, as_assessed(page, record))
        write_record(draft / ASSESSMENT_FILE, record_text(record))


def written_files(folder: Path) -> list[str]:
    return list(json.loads((folder / ASSESSMENT_FILE).read_bytes())["files"])


def _result_in(folder: Path, origin: Origin) -> Result | None:
    """The result in a folder, if its map is the one that was assessed."""
    if origin.result is None or (origin.folder and origin.folder.samefile(folder)):
        return origin.result
    there = Origin(folder).result
    return there if there and map_digest(there) == map_digest(origin.result) else None


def _of_result(path: Path) -> bool:
    return path.name in (PAGE_FILE, ZONES_FILE) and result_output(path.parent).untouched(path)


def _way_to(result: Path | None, folder: Path) -> str | None:
    """Relative, so that both can move together."""
    if result is None:
        return None
    with suppress(ValueError):  # another drive
        return Path(os.path.relpath(result.resolve(), folder.resolve())).as_posix()
    return result.as_posix()
