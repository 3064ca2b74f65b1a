"""The sheets of Excel and OpenDocument workbooks as text, so that they are read by the rules of a CSV."""

import csv
from collections.abc import Callable
from io import StringIO
from pathlib import Path

from hsimap.core.on_first_use import pyogrio
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import as_text
from hsimap.io.vectors.feature_table import which_layer

SPREADSHEET_ENDINGS = (".xlsx", ".xlsm", ".ods")


def read_sheet(path: Path, sheet: str | None, is_wanted: Callable[[str], object]) -> str:
    """Return the text of the named sheet, or else of the only one that ``is_wanted`` accepts, or else of the first."""
    with ignoring_warnings():  # of the open options, which the two drivers do not share in every version
        names = [name for name, _ in pyogrio.list_layers(path)]
        if sheet is not None and sheet not in names:
            raise which_layer(path, "sheet", sheet, names)
        names_to_read = names if sheet is None else [sheet]
        texts = {name: _sheet_as_text(path, name) for name in names_to_read}
    wanted = [name for name, text in texts.items() if is_wanted(text)]
    if len(wanted) > 1:
        raise which_layer(path, "sheet", None, wanted)
    if wanted:
        return texts[wanted[0]]
    return next(iter(texts.values()), "")


def _sheet_as_text(path: Path, sheet: str) -> str:
    """Return a sheet with tabs between its cells. Each row is one line, so that errors can give its number."""
    metadata, _, _, columns = pyogrio.raw.read(path, layer=sheet, HEADERS="DISABLE", FIELD_TYPES="STRING")
    rows = list(zip(*columns, strict=True))
    # In a workbook of several sheets, OGR can take the first row for the header even so. Else it makes up Field1, ...
    header = tuple("" if name == f"Field{number}" else name for number, name in enumerate(metadata["fields"], start=1))
    if any(header):
        rows.insert(0, header)
    text = StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(map(as_text, row) for row in rows)
    return text.getvalue()
