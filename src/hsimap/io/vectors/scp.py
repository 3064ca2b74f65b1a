"""The training input of QGIS's Semi-Automatic Classification Plugin: a zip archive with polygons inside."""

import zipfile
from dataclasses import replace
from pathlib import Path

from hsimap.core.errors import InputError
from hsimap.core.labels import ClassStyle, Styles
from hsimap.io.class_values import as_colour, as_text, value_key
from hsimap.io.text_files import MAX_XML_MB, parse_xml
from hsimap.io.vectors.feature_table import FeatureTable
from hsimap.io.vectors.ogr import read_ogr

SCP_ENDINGS = (".scpx", ".scp")
_NAMES_FILE = "macroclasses.xml"


def read_scp(path: Path, encoding: str | None) -> FeatureTable:
    """The macroclass is the class. Version 8 of the plugin names it in an XML file, and earlier ones in a column."""
    table = read_ogr(path, encoding=encoding)
    columns = {name.lower(): name for name in table.columns}
    if not (class_column := columns.get("macroclass_id") or columns.get("mc_id")):
        raise InputError(f"{path} has no macroclasses. Export its ROIs from the plugin as a vector file.")
    if names := columns.get("mc_name") or columns.get("mc_info"):
        pairs = zip(table.columns[class_column], table.columns[names], strict=True)
        styles: Styles = {value_key(value): ClassStyle(name, None) for value, name in pairs}
    else:
        styles = _macroclasses(path)
    return replace(table, class_column=class_column, styles=styles)


def _macroclasses(path: Path) -> Styles:
    with zipfile.ZipFile(path) as archive:
        if _NAMES_FILE not in archive.namelist():
            return {}
        with archive.open(_NAMES_FILE) as file:
            entries = list(parse_xml(f"{_NAMES_FILE} in {path}", file.read(MAX_XML_MB * 10**6)))
    colours = [as_colour(entry.get("color")) for entry in entries]
    return {
        value_key(entry.get("id", "")): ClassStyle(
            as_text(entry.get("name")), colour if colours.count(colour) == 1 else None
        )
        for entry, colour in zip(entries, colours, strict=True)
    }
