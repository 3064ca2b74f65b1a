"""Class names and colours, from QGIS styles (.qml) and from what GDAL keeps with a raster.

QGIS calls the style of a vector layer with one symbol for each class "categorised", and that of a raster "paletted".
"""

import glob
from collections.abc import Collection, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import Element

import rasterio
import rasterio.shutil

from hsimap.core.errors import InputError
from hsimap.core.labels import ClassStyle, Styles, name_key
from hsimap.core.messages import Message, Option
from hsimap.io.class_values import as_colour, as_text, value_key
from hsimap.io.geopackage import select, table_names
from hsimap.io.text_files import MAX_XML_MB, parse_xml, read_xml
from hsimap.io.vectors.shapefiles import shapefiles_in

_MAX_STYLE_BYTES = MAX_XML_MB * 10**6
# What a column of a raster attribute table holds, by GDAL's code for its usage.
_ROLE_OF_USAGE = {"2": "name", "3": "value", "5": "value", "6": "red", "7": "green", "8": "blue"}
# What a column of class names may be called, where it has no such code.
_NAME_COLUMNS = ("class", "class_name", "class_names", "classname", "label")


def given_style(path: Path, other_columns: Collection[str] = ()) -> Styles:
    """Read a .qml that the user names. It is refused if it styles one of the label file's ``other_columns``."""
    root = read_xml(path)
    for column in other_columns:
        if _categorised_styles(root, column):
            raise InputError(
                "{file} styles the column '{column}', which is not the class column. Check {field}.",
                file=path,
                column=column,
                field=Option("field"),
            )
    styles = _categorised_styles(root, None) or _paletted_styles(root)
    if not styles:
        raise InputError(
            "{file} is no categorised or paletted QGIS style. Save the layer's style as a .qml file.", file=path
        )
    return styles


def vector_style(path: Path, layer: str | None, field: str) -> tuple[Styles, str]:
    """Return the first style of the column ``field``, and where it was found. Both are empty if there is none.

    It is looked for beside the file, and then inside a zip archive or a GeoPackage. No style after it is parsed.
    """
    candidates = chain(
        _styles_beside(path, field), _styles_in_archive(path, layer, field), _styles_in_geopackage(path, layer)
    )
    for source, root in candidates:
        styles = _categorised_styles(root, field)
        if styles:
            return styles, source
    return {}, ""


def raster_style(path: Path) -> tuple[Styles, str]:
    """Return the style in ``x.qml`` or ``x.tif.qml`` beside ``x.tif``, and that file's name. Both may be empty."""
    for file in _qml_files_beside(path):
        if file.stem not in (path.stem, path.name):
            continue
        styles = _paletted_styles(read_xml(file))
        if styles:
            return styles, file.name
    return {}, ""


def _qml_files_beside(path: Path) -> list[Path]:
    """Return ``x.qml``, and then files such as ``x.crop.qml``, as far as they exist."""
    namesakes = path.parent.glob(glob.escape(path.stem) + ".*")
    files = [file for file in namesakes if file.suffix.lower() == ".qml"]
    return sorted(files, key=lambda file: (len(file.name), file.name))


def _is_meant_for(ending: str, suffix: str, field: str) -> bool:
    """Whether a style's name says that it is for this file and column, as ``x.qml`` and ``x.crop.qml`` do.

    Only then is damage to it an error. ``ending`` is what follows the ``x``, and ``suffix`` is that of the styled file.
    """
    return ending.lower() in (".qml", f"{suffix}.qml".lower(), f".{field}.qml".lower())


def _styles_beside(path: Path, field: str) -> Iterator[tuple[str, Element]]:
    """Yield the name and the XML of each style beside a vector file."""
    for file in _qml_files_beside(path):
        try:
            yield file.name, read_xml(file)
        except InputError:
            if _is_meant_for(file.name.removeprefix(path.stem), path.suffix, field):
                raise


def _styles_in_archive(path: Path, layer: str | None, field: str) -> Iterator[tuple[str, Element]]:
    """Yield the name and the XML of each style beside a shapefile that lies in the zip archive or folder ``path``."""
    if path.suffix.lower() == ".shp":
        return
    shapefile = shapefiles_in(path).get(layer or "")
    if shapefile is None:
        return
    endings = [ending for ending in shapefile.side_files if ending.endswith(".qml")]
    for ending in sorted(endings, key=lambda ending: (len(ending), ending)):
        source = f"{shapefile.side_files[ending].name} in {path.name}"
        try:
            yield source, parse_xml(source, shapefile.first_bytes(ending, _MAX_STYLE_BYTES))
        except InputError:
            if _is_meant_for(ending, ".shp", field):
                raise


def _styles_in_geopackage(path: Path, layer: str | None) -> Iterator[tuple[str, Element]]:
    """Yield a name and the XML of each style that QGIS saved with a GeoPackage's layer, the default one first."""
    if path.suffix.lower() != ".gpkg" or "layer_styles" not in table_names(path):
        return
    layers, styles = select(
        path,
        f"f_table_name, styleQML FROM layer_styles WHERE length(styleQML) BETWEEN 1 AND {_MAX_STYLE_BYTES} "
        "ORDER BY useAsDefault DESC",
    )
    for styled_layer, text in zip(layers, styles, strict=True):
        if styled_layer == layer:
            yield "its own style", parse_xml(Message("The style inside {file}", file=path), text)


def _categorised_styles(root: Element, field: str | None) -> Styles:
    """Read a vector layer's style. It is empty unless made for the column ``field``; None stands for any column."""
    renderer = root.find("renderer-v2[@type='categorizedSymbol']")
    if renderer is None:
        return {}
    styled_column = renderer.get("attr", "").strip('"')
    if field and name_key(styled_column) != name_key(field):
        return {}
    colours = {symbol.get("name"): _symbol_colour(symbol) for symbol in renderer.iterfind("symbols/symbol")}
    styles = {}
    for category in renderer.iterfind("categories/category"):
        value = as_text(category.get("value"))
        if value:  # the empty value stands for "all other values"
            styles[value_key(value)] = ClassStyle(as_text(category.get("label")), colours.get(category.get("symbol")))
    return styles


def _symbol_colour(symbol: Element) -> str | None:
    """Return a symbol's fill colour, or else its line colour."""
    for name in "color", "line_color":
        option = symbol.find(f"layer/Option/Option[@name='{name}']")
        if option is not None:
            return as_colour(option.get("value"))
        older_form = symbol.find(f"layer/prop[@k='{name}']")
        if older_form is not None:
            return as_colour(older_form.get("v"))
    return None


def _paletted_styles(root: Element) -> Styles:
    entries = root.iterfind("pipe/rasterrenderer[@type='paletted']/colorPalette/paletteEntry")
    return {
        value_key(entry.get("value", "")): ClassStyle(as_text(entry.get("label")), as_colour(entry.get("color")))
        for entry in entries
    }


def gdal_styles(dataset: rasterio.DatasetReader) -> Styles:
    """Read the first band's category names and colour table. Its attribute table, if any, overrides both."""
    band, has_colour_table = _band_as_vrt(dataset)
    names = {str(value): entry.text for value, entry in enumerate(band.iterfind("CategoryNames/Category"))}
    colours = _table_colours(dataset.colormap(1)) if has_colour_table else {}
    roles = [_column_role(column) for column in band.iterfind("GDALRasterAttributeTable/FieldDefn")]
    for index, row in enumerate(band.iterfind("GDALRasterAttributeTable/Row")):
        cells = {role: cell.text or "" for role, cell in zip(roles, row, strict=False)}
        value = value_key(cells.get("value") or str(index))
        rgb = ",".join(cells.get(part, "") for part in ("red", "green", "blue"))
        names[value] = cells.get("name") or names.get(value)
        colours[value] = as_colour(rgb) or colours.get(value)

    @cache  # most entries of a large colour table are the same
    def style(name: str | None, colour: str | None) -> ClassStyle:
        return ClassStyle(as_text(name), colour)

    return {value: style(names.get(value), colours.get(value)) for value in names | colours}


def _band_as_vrt(dataset: rasterio.DatasetReader) -> tuple[Element, bool]:
    """Return the XML of the first band without its colour table, and whether it has one.

    rasterio shows category names and attribute tables only in a copy of the dataset as a virtual raster (VRT).
    """
    with rasterio.MemoryFile(ext=".vrt") as file:
        rasterio.shutil.copy(dataset, file.name, driver="VRT")
        vrt = file.read().decode(errors="replace")
    # A colour table of 16 bits has 65,536 entries, which rasterio gives far sooner than a parser.
    before, opening_tag, rest = vrt.partition("<ColorTable>")
    _, _, after = rest.partition("</ColorTable>")
    band = parse_xml(dataset.name, before + after).find("VRTRasterBand")
    assert band is not None
    return band, bool(opening_tag)


def _table_colours(table: dict[int, tuple[int, ...]]) -> dict[str, str | None]:
    """Return each value's colour as ``#rrggbb``. A table of greys is ignored: pictures store plain numbers so."""
    colour_of = {rgba: as_colour(",".join(map(str, rgba[:3]))) for rgba in set(table.values())}
    if all(len(set(rgba[:3])) == 1 for rgba in colour_of):
        return {}
    return {str(value): colour_of[rgba] for value, rgba in table.items()}


def _column_role(column: Element) -> str:
    """Say what a column of an attribute table holds, such as "name", "value" or "red"."""
    usage = column.findtext("Usage", "")
    if usage in _ROLE_OF_USAGE:
        return _ROLE_OF_USAGE[usage]
    heading = column.findtext("Name", "").lower()
    return "name" if heading in _NAME_COLUMNS else heading
