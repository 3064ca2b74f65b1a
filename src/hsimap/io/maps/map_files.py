"""Writing a result's rasters as GeoTIFFs, with the class names and styles that a GIS shows."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio

from hsimap.core.arrays import Array
from hsimap.core.grid import Grid, Window
from hsimap.core.labels import ALIAS_SEPARATOR, Legend
from hsimap.core.parallel import thread_budget
from hsimap.core.plots import PlotGrid
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.outputs.digests import holds_pixels
from hsimap.io.plot_files import SPARSE_OPTIONS, read_plots, write_plots

NO_MAGNITUDE = -1
_LABEL_VALUES_TAG = "HSIMAP_LABEL_VALUES"
_COMPRESSION_LEVEL = 1  # a higher one would make the files at most a quarter smaller, and take twice the time
_TILED_BY_BAND = {"tiled": True, "interleave": "band", "bigtiff": "if_safer"}
# The columns of the raster attribute table: name, type (0 integer, 2 text) and use, in GDAL's codes.
_TABLE_COLUMNS = (("value", 0, 5), ("class", 2, 2), ("red", 0, 6), ("green", 0, 7), ("blue", 0, 8), ("alpha", 0, 9))
# Without this style, QGIS shows the two bands as red and green.
_CONFIDENCE_STYLE = """<qgis version="3.28" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="singlebandgray" grayBand="1" gradient="BlackToWhite" opacity="1" alphaBand="-1">
      <contrastEnhancement>
        <minValue>0</minValue><maxValue>100</maxValue><algorithm>StretchToMinimumMaximum</algorithm>
      </contrastEnhancement>
    </rasterrenderer>
  </pipe>
</qgis>
"""


def write_map(path: Path, ids: Array, grid: Grid, legend: Legend) -> None:
    """Write the map with its colours, the class names in ``path.aux.xml``, and both as a style for QGIS."""
    colours = {0: (0, 0, 0, 0)} | {entry.id: (*entry.rgb, 255) for entry in legend}
    # Any other way to shrink the map for its overviews would invent classes.
    _write(path, {"class": ids}, grid, 0, "mode", colours, {_LABEL_VALUES_TAG: json.dumps(label_values(legend))})
    _write_names(path.with_name(path.name + ".aux.xml"), legend)
    write_style(path.with_suffix(".qml"), legend)


def label_values(legend: Legend) -> dict[str, int]:
    """The ids of the classes that a style named, by their values in the label file."""
    return {alias: entry.id for entry in legend if entry.alias for alias in entry.alias.split(ALIAS_SEPARATOR)}


def read_label_values(path: Path) -> dict[str, int] | None:
    """The `label_values` of a map. None if it does not say, as when another program wrote it."""
    with quiet_gdal(), rasterio.open(path) as file:
        text = file.tags().get(_LABEL_VALUES_TAG)
    return None if text is None else {str(value): int(class_id) for value, class_id in json.loads(text).items()}


def write_priority(path: Path, priority: Array, grid: Grid) -> None:
    _write(path, {"need for a label (1 to 100; 0 where it has one)": priority}, grid, NO_CONFIDENCE, "average")


def write_magnitude(path: Path, magnitude: Array, grid: Grid) -> None:
    """Write the magnitude of change, which is NaN at nodata."""
    _write(path, {"magnitude of change": np.nan_to_num(magnitude, nan=NO_MAGNITUDE)}, grid, NO_MAGNITUDE, "average")


def write_confidence(path: Path, confidence: Array, novel: Array, grid: Grid) -> None:
    bands = {"confidence (percent)": confidence, "unlike the labels (1) or not (0)": novel}
    _write(path, bands, grid, NO_CONFIDENCE, "average")
    path.with_suffix(".qml").write_text(_CONFIDENCE_STYLE, encoding="utf-8")


def write_probabilities(path: Path, probabilities: Array, grid: Grid, legend: Legend) -> None:
    """Write a band for each class. It has no overviews, which would treble the time and need all of it in memory."""
    bands = {entry.name: probabilities[..., index] for index, entry in enumerate(legend)}
    _write(path, bands, grid, NO_CONFIDENCE, resampling=None)


def _write(
    path: Path,
    bands: dict[str, Array],
    grid: Grid,
    nodata: int,
    resampling: str | None,
    colours: dict[int, tuple[int, ...]] | None = None,
    tags: dict[str, str] | None = None,
) -> None:
    """Write bands by their names. With a ``resampling`` for its overviews, the file is cloud-optimised."""
    dtype = next(iter(bands.values())).dtype
    ground = grid.ground
    layout = {"height": ground.rows, "width": ground.columns, "count": len(bands), "dtype": dtype, "nodata": nodata}
    options: dict[str, object]
    if isinstance(grid, PlotGrid):  # overviews would have to be computed from every pixel between the plots
        options = {"driver": "GTiff", "photometric": "palette" if colours else "minisblack", **SPARSE_OPTIONS}
    elif resampling:
        options = {"driver": "COG", "overview_resampling": resampling, "level": _COMPRESSION_LEVEL}
    else:
        options = {"driver": "GTiff", "photometric": "minisblack", "zlevel": _COMPRESSION_LEVEL, **_TILED_BY_BAND}
    options |= {"compress": "deflate", "num_threads": thread_budget(), "crs": ground.crs, "transform": ground.transform}
    try:
        with quiet_gdal(), rasterio.Env(COG_TMP_COMPRESSION="NONE"):
            with rasterio.open(path, "w", **layout, **options) as file:
                file.descriptions = tuple(bands)
                file.update_tags(**tags or {})
                if colours:
                    file.write_colormap(1, colours)
                if isinstance(grid, PlotGrid):
                    write_plots(file, grid, list(bands.values()))
                else:
                    for band, values in enumerate(bands.values(), start=1):
                        file.write(values, band)
            # GDAL may only log that a disk is full, and leave a file that looks finished.
            with rasterio.open(path) as file:
                if isinstance(grid, PlotGrid):
                    has_all_pixels = all(map(np.array_equal, _plots_in(file, grid), bands.values()))
                else:
                    has_all_pixels = holds_pixels(path, bands.values())
                has_its_crs = bool(file.crs or not grid.crs)
    except Exception as error:  # GDAL's errors have no public base class
        raise OSError(f"{path.name}: {error}") from error
    if not (has_all_pixels and has_its_crs):
        raise OSError(f"{path.name} was not written whole")


def _plots_in(file: rasterio.DatasetReader, grid: PlotGrid) -> Array:
    def read(window: Window) -> Array:
        return np.asarray(file.read(window=rasterio.windows.Window.from_slices(*window.slices)))

    return read_plots(read, grid, grid.window, file.nodata)


def write_style(path: Path, legend: Legend) -> None:
    """Write a QGIS style that shows each class in its colour, under its name."""
    add = ElementTree.SubElement
    root = ElementTree.Element("qgis", version="3.28", styleCategories="Symbology")
    renderer = add(add(root, "pipe"), "rasterrenderer", type="paletted", band="1", opacity="1", alphaBand="-1")
    palette = add(renderer, "colorPalette")
    for entry in sorted(legend, key=lambda entry: entry.id):
        add(palette, "paletteEntry", value=str(entry.id), label=entry.name, color=entry.colour, alpha="255")
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8")


def _write_names(path: Path, legend: Legend) -> None:
    """Write the class names where GDAL looks for them: as categories, and as a raster attribute table."""
    add = ElementTree.SubElement
    # GDAL has begun this file if the CRS is one that a GeoTIFF cannot hold.
    root = ElementTree.parse(path).getroot() if path.exists() else ElementTree.Element("PAMDataset")
    band = add(root, "PAMRasterBand", band="1")
    categories = add(band, "CategoryNames")
    names = {entry.id: entry.name for entry in legend}
    for value in range(max(names) + 1):
        add(categories, "Category").text = names.get(value, "")
    table = add(band, "GDALRasterAttributeTable", tableType="thematic")
    for index, column in enumerate(_TABLE_COLUMNS):
        definition = add(table, "FieldDefn", index=str(index))
        for tag, part in zip(("Name", "Type", "Usage"), column, strict=True):
            add(definition, tag).text = str(part)
    for index, entry in enumerate(sorted(legend, key=lambda entry: entry.id)):
        row = add(table, "Row", index=str(index))
        for cell in (entry.id, entry.name, *entry.rgb, 255):
            add(row, "F").text = str(cell)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8")
