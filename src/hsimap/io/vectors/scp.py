"""Reading the training input of QGIS's Semi-Automatic Classification Plugin (SCP): a zip archive of polygons.

SCP gives each polygon a fine class and a broad "macroclass". The macroclass is taken as the class.
"""

import zipfile
from dataclasses import replace
from pathlib import Path

from hsimap.core.errors import InputError
from hsimap.core.labels import ClassStyle, Styles
from hsimap.core.messages import Message
from hsimap.io.class_values import as_colour, as_text, value_key
from hsimap.io.text_files import MAX_XML_MB, parse_xml
from hsimap.io.vectors.feature_table import FeatureTable
from hsimap.io.vectors.ogr import read_ogr

SCP_ENDINGS = (".scpx", ".scp")
_NAMES_FILE = "macroclasses.xml"


def read_scp(path: Path, encoding: str | None) -> FeatureTable:
    """Read the polygons. SCP 8 names its macroclasses in an XML file, and earlier versions do in a column."""
    table = read_ogr(path, encoding=encoding)
    columns = {name.lower(): name for name in table.columns}
    class_column = columns.get("macroclass_id") or columns.get("mc_id")
    if not class_column:
        raise InputError("{file} has no macroclasses. Export its ROIs from the plugin as a vector file.", file=path)
    name_column = columns.get("mc_name") or columns.get("mc_info")
    if name_column:
        pairs = zip(table.columns[class_column], table.columns[name_column], strict=True)
        styles: Styles = {value_key(value): ClassStyle(name, None) for value, name in pairs}
    else:
        styles = _styles_from_xml(path)
    return replace(table, class_column=class_column, styles=styles)


def _styles_from_xml(path: Path) -> Styles:
    """Read the macroclasses' names and colours. A colour that several of them share is dropped."""
    with zipfile.ZipFile(path) as archive:
        if _NAMES_FILE not in archive.namelist():
            return {}
        with archive.open(_NAMES_FILE) as file:
            content = file.read(MAX_XML_MB * 10**6)
    entries = list(parse_xml(Message("{member} in {file}", member=_NAMES_FILE, file=path), content))
    colours = [as_colour(entry.get("color")) for entry in entries]
    styles = {}
    for entry, colour in zip(entries, colours, strict=True):
        distinct_colour = colour if colours.count(colour) == 1 else None
        styles[value_key(entry.get("id", ""))] = ClassStyle(as_text(entry.get("name")), distinct_colour)
    return styles
