"""The form in which QGIS shows a layer to fill in. It is a style, which the GeoPackage holds as QGIS itself would."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from hsimap.core.errors import OutputError
from hsimap.core.messages import Option
from hsimap.core.on_first_use import pyogrio
from hsimap.io.geopackage import select

STYLES_TABLE = "layer_styles"
_RESERVED = re.compile(rf"^(gpkg|sqlite_|{STYLES_TABLE}$)", re.IGNORECASE)
#: No widget of QGIS both lists values and takes others, so a class that the list lacks is typed into this column.
NEW_CLASS = "new_class"
# How a value map spells "no value".
_NULL = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"


@dataclass(frozen=True)
class Form:
    """A form with one ``field`` to fill in, from a drop-down of the ``classes``. The ``hidden`` columns are not shown.

    Without classes, the field is free text, and offers the values that were typed into it before.
    """

    field: str
    classes: Sequence[str] = ()
    hidden: Sequence[str] = ()

    @property
    def empty_columns(self) -> list[str]:
        return [self.field, NEW_CLASS] if self.classes else [self.field]

    def as_qml(self, columns: Sequence[str]) -> str:
        """The QGIS style of a layer with these columns. Only the empty ones can be edited."""
        root = Element("qgis", version="3.22.0", styleCategories="Fields|Forms|AttributeTable")
        widgets = SubElement(root, "fieldConfiguration")
        editable = SubElement(root, "editable")
        table = SubElement(SubElement(root, "attributetableconfig"), "columns")
        for name in dict.fromkeys(["fid", *self.empty_columns, *columns]):
            self._add_widget(SubElement(widgets, "field", name=name), name)
            SubElement(editable, "field", name=name, editable=str(int(name in self.empty_columns)))
            SubElement(table, "column", type="field", name=name, width="-1", hidden=str(int(name in self.hidden)))
        return tostring(root, encoding="unicode")

    def _add_widget(self, parent: Element, column: str) -> None:
        widget = SubElement(parent, "editWidget")
        options = SubElement(SubElement(widget, "config"), "Option", type="Map")
        if column != self.field:
            widget.set("type", "Hidden" if column in self.hidden else "TextEdit")
        elif self.classes:
            widget.set("type", "ValueMap")
            entries = SubElement(options, "Option", type="List", name="map")
            choices = [("(empty)", _NULL), *((name, name) for name in self.classes)]
            for shown, value in choices:
                entry = SubElement(entries, "Option", type="Map")
                SubElement(entry, "Option", type="QString", name=shown, value=value)
        else:
            widget.set("type", "UniqueValues")
            SubElement(options, "Option", type="bool", name="Editable", value="true")


def check_layer_path(path: Path) -> None:
    """Refuse a path that pyogrio would take for an address in an archive. It would write a!b.gpkg to b.gpkg."""
    if "!" in str(path) or ";" in path.name:
        raise OutputError(
            "A layer cannot be written to {path}, which has a ! or a ; in it. Choose another {out}.",
            path=path,
            out=Option("out"),
        )


def layer_name(path: Path, fallback: str) -> str:
    """A GeoPackage's layer is named after the file, unless that name is reserved."""
    return fallback if _RESERVED.search(path.stem) else path.stem


def write_style(path: Path, layer: str, qml: str, description: str = "The form to fill in") -> None:
    """Add the table in which QGIS looks for a layer's default style."""
    row = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": "geom",
        "styleName": layer,
        "styleQML": qml,
        "styleSLD": "",
        "useAsDefault": True,
        "description": description,
        "owner": "",
        "ui": "",
        "update_time": np.datetime64("NaT", "ms"),
    }
    cells = [np.array([value], object if isinstance(value, str) else None) for value in row.values()]
    pyogrio.raw.write(path, None, cells, list(row), layer=STYLES_TABLE, driver="GPKG", layer_options={"FID": "id"})


def read_styles(path: Path) -> list[str]:
    (styles,) = select(path, f"styleQML FROM {STYLES_TABLE}")
    return styles.tolist()
