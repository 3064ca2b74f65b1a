"""The picture of `inspect`.

It has a row for each layer of the cube. At the left is the image with the labels on it, and at the right a chart of
each class's spectra or values. One legend of the classes lies below all the rows.
"""

from __future__ import annotations

import math
from io import BytesIO
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands
from hsimap.core.labels import Legend
from hsimap.core.lattice import colour_bands
from hsimap.core.layers import WHOLE_CUBE, Layer
from hsimap.report.drawing import drawing
from hsimap.report.pictures import label_overlay, preview
from hsimap.report.spectra_chart import band_axis_title, band_positions

if TYPE_CHECKING:
    from hsimap.workflows.inspection.inspect import Inspection

# Matplotlib's own font has no Chinese, Japanese or Korean.
_MORE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
)
_LEGEND_COLUMNS = 4
_MOST_LEGEND_ENTRIES = 60
_MOST_LAYERS = 5
_SCENE_COLOUR = "#0072b2"  # in the charts, if there are no classes
_OVERLAY_PIXELS = 700
_MOST_MARKED_BANDS = 20  # with more, a spectrum is a line without dots


def input_picture(inspection: Inspection, spectra: list[Array], signature: str) -> bytes:
    """Draw the picture as a PNG, whose metadata name ``signature`` as its software.

    ``spectra`` has an (n, bands) sample for each class, or a single one of the scene if there are no classes.
    """
    installed = set(font_manager.fontManager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in _MORE_FONTS if name in installed)]
    classes = () if inspection.labels is None else inspection.labels.legend
    listed_classes = classes[:_MOST_LEGEND_ENTRIES]
    layers = _shown_layers(inspection.cube.bands)
    rows_inches = 6.5 if len(layers) == 1 else 4 * len(layers)
    legend_inches = 0.25 * math.ceil(len(listed_classes) / _LEGEND_COLUMNS)

    with drawing({"font.family": fonts}):
        figure = Figure((14, rows_inches + legend_inches), layout="constrained")
        rows_of_axes = figure.subplots(len(layers), 2, squeeze=False)
        for layer, (image_axes, chart_axes) in zip(layers, rows_of_axes, strict=True):
            _draw_image(image_axes, inspection, layer)
            _draw_chart(chart_axes, inspection.cube.bands, layer, spectra, classes)
        if classes:
            _draw_legend(figure, listed_classes)
        file = BytesIO()
        figure.savefig(file, format="png", dpi=110, metadata={"Software": signature})
    return file.getvalue()


def _shown_layers(bands: Bands) -> list[Layer]:
    """Choose the layers to draw. If there are too many, a file's second and later dates are the first to go."""
    first_layer_of_file = {layer.source: layer for layer in reversed(bands.layers)}

    def is_later_date(layer: Layer) -> bool:
        return layer.is_spectrum and layer is not first_layer_of_file[layer.source]

    chosen = sorted(bands.layers, key=is_later_date)[:_MOST_LAYERS]
    return [layer for layer in bands.layers if layer in chosen]


def _bands_to_show(inspection: Inspection, layer: Layer) -> list[int]:
    """Bands that the user chose show in the row of the red one's layer. Measurements show only their first band."""
    chosen = inspection.rgb_bands
    if chosen:
        layers = _shown_layers(inspection.cube.bands)
        if layer == next((shown for shown in layers if chosen[0] in shown.bands), layers[0]):
            return chosen
    own_bands = layer.bands if layer.is_spectrum else layer.bands[:1]
    return [own_bands[band] for band in colour_bands(inspection.cube.bands.take(own_bands))]


def _draw_image(axes: Axes, inspection: Inspection, layer: Layer) -> None:
    """Draw a layer with the labels on it."""
    cube = inspection.cube
    images = [preview(cube, _bands_to_show(inspection, layer))]
    if inspection.labels:
        images.append(label_overlay(inspection.labels, _OVERLAY_PIXELS))

    rows, columns = cube.grid.shape
    extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)  # so that the axes count the cube's pixels, not the preview's
    is_thin_strip = max(rows, columns) >= 20 * min(rows, columns)
    for image in images:
        axes.imshow(image, extent=extent, aspect="auto" if is_thin_strip else "equal", interpolation="nearest")
    name = PurePath(cube.name).name if layer.name == WHOLE_CUBE else str(layer.name)
    axes.set(xlabel="Column", ylabel="Row", facecolor="#e3ecf7", title=name if len(name) < 60 else f"{name[:57]}…")


def _draw_chart(axes: Axes, cube_bands: Bands, layer: Layer, spectra: list[Array], classes: Legend) -> None:
    """Chart the median and the quartiles of each class, or of the scene, in the bands of one layer."""
    bands = cube_bands.take(layer.bands)
    samples = [sample[:, layer.bands] for sample in spectra]
    colours = [entry.colour for entry in classes] or [_SCENE_COLOUR]
    if layer.is_spectrum:
        _draw_spectra(axes, bands, samples, colours)
    else:
        _draw_measurements(axes, bands, samples, colours)
    content = "Spectra" if layer.is_spectrum else "Values"
    subject = "each class" if classes else "the scene"
    axes.set_title(f"{content} of {subject}: the median, and the middle half")
    distinct_units = dict.fromkeys(unit for unit in bands.units or () if unit)
    axes.set_ylabel(", ".join(distinct_units))
    axes.spines[["top", "right"]].set_visible(False)


def _draw_spectra(axes: Axes, bands: Bands, samples: list[Array], colours: list[str]) -> None:
    """Draw each sample's median as a line, in a ribbon between its quartiles."""
    positions, breaks = band_positions(bands)
    marker = "o" if len(bands) <= _MOST_MARKED_BANDS else ""
    for sample, colour in zip(samples, colours, strict=True):
        quartiles = np.percentile(sample, [25, 50, 75], axis=0)
        # A NaN breaks the line, as at a gap between bands.
        centres, low, median, high = np.insert([positions, *quartiles], breaks, np.nan, axis=1)
        axes.fill_between(centres, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(centres, median, color=colour, linewidth=1.4, marker=marker)
    axes.set_xlabel(band_axis_title(bands))


def _draw_measurements(axes: Axes, bands: Bands, samples: list[Array], colours: list[str]) -> None:
    """Draw the samples side by side for each band: the median as a dot, on a bar between the quartiles."""
    for number, (sample, colour) in enumerate(zip(samples, colours, strict=True)):
        shift = 0.7 * ((number + 0.5) / len(samples) - 0.5)
        positions = np.arange(len(bands)) + shift
        low, median, high = np.percentile(sample, [25, 50, 75], axis=0)
        axes.vlines(positions, low, high, color=colour, alpha=0.5, linewidth=6)
        axes.plot(positions, median, "o", color=colour)
    axes.set_xticks(range(len(bands)), [title[:30] for title in bands.titles])
    axes.set_xlim(-0.5, len(bands) - 0.5)


def _draw_legend(figure: Figure, classes: Legend) -> None:
    swatches = [Patch(facecolor=entry.colour, edgecolor="#555") for entry in classes]
    names = [entry.name if entry.name == str(entry.id) else f"{entry.id}  {entry.name[:40]}" for entry in classes]
    figure.legend(swatches, names, loc="outside lower center", ncols=_LEGEND_COLUMNS, frameon=False)
