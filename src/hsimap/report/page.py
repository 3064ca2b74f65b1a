"""A result's two pages: ``report.html`` for the client, and ``review.html`` for the analyst.

Each is one file, which uses no network and shows no local folder.
"""

from __future__ import annotations

import hashlib
import shlex
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image, WebPImagePlugin  # noqa: F401 (or Pillow loads every plugin to find it)

from hsimap.accuracy.label_check import SuspectGroup
from hsimap.core.area_units import SHARES
from hsimap.core.arrays import Array
from hsimap.core.labels import Labels
from hsimap.core.lattice import lattice_step
from hsimap.core.messages import Command, File, Message, Option, Reader, words_for
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.report import client_text
from hsimap.report.change_tables import from_to_table
from hsimap.report.class_rows import class_rows, rough_figure, unit_of
from hsimap.report.data import placed_parts
from hsimap.report.glossary import terms_in
from hsimap.report.ground_outlines import ground_lines
from hsimap.report.label_outlines import outlines_svg, suspect_bounds
from hsimap.report.methods_text import methods_paragraph, references_in
from hsimap.report.pictures import (
    at_picture_size,
    confidence_picture,
    confidence_ramp,
    distinct_colours,
    label_overlay,
    map_picture,
    stretched,
)
from hsimap.report.scale_bar import scale_bars
from hsimap.report.spectra_chart import HEIGHT, WIDTH, spectra_chart
from hsimap.report.table import as_html
from hsimap.report.text import NOTHING_TO_JUDGE, class_facts, ground_distance, headline, legend_sections, title_of
from hsimap.report.zone_tables import zone_section

if TYPE_CHECKING:
    from hsimap.results.change import Change
    from hsimap.results.result import Result

PAGE_FILE = "report.html"
REVIEW_FILE = "review.html"

_LOSSLESS_PIXELS = 200_000  # a larger picture of the image is compressed as WebP
_MOST_SUSPECTS = 100
_PRINTED_SIDE = 1200  # in pixels
_OVERLAY_SIDE = 1500
#: The values of these options are the user's own words, in which a slash divides no folders.
_TEXT_OPTIONS = [
    Option(name).words_for("terminal")
    for name in ("title", "merge", "set", "method", "crs", "field", "group_field", "zone_field", "layer", "variable")
]


def templates() -> Environment:
    pages = Environment(
        loader=PackageLoader("hsimap.report"),
        bytecode_cache=FileSystemBytecodeCache(pattern="hsimap-%s.cache"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["figure"] = lambda value, form: "–" if value is None else format(value, form)
    pages.globals["zone_section"] = zone_section
    pages.filters["file_name"] = lambda path: File(path).words_for("client")
    pages.filters["in_words_for"] = words_for
    pages.filters["with_commands"] = _with_commands
    return pages


@dataclass(frozen=True)
class Backdrop:
    """The parts of the pages that need the cube and the labels.

    Attributes
    ----------
    image, labels
        Pictures of the image and of the labels' outlines, as ``data:`` addresses. None if there is none.
    bounds
        The top, left, bottom and right of each suspect label, by the row and column that the label check gives it.
    later_image
        For a map of change, the picture of the later date.
    """

    image: str | None = None
    labels: str | None = None
    bounds: Mapping[tuple[int, int], str] = field(default_factory=dict)
    later_image: str | None = None


def backdrop_of(
    preview: Array, labels: Labels | None, suspects: Sequence[SuspectGroup] = (), later: Array | None = None
) -> Backdrop:
    """``preview`` is an RGBA picture of the image, and ``later`` one of any later date."""
    images = Backdrop(_embedded_image(preview), later_image=None if later is None else _embedded_image(later))
    if not labels:
        return images
    svg = outlines_svg(labels)
    if svg:
        outlines = _address("svg+xml", svg.encode())
    else:  # there are too many lines to draw
        outlines = embedded(Image.fromarray(label_overlay(labels, _OVERLAY_SIDE)))
    return replace(images, labels=outlines, bounds=suspect_bounds(labels, suspects[:_MOST_SUSPECTS]))


def _embedded_image(preview: Array) -> str:
    image = Image.fromarray(preview)
    return embedded(image, "png" if image.width * image.height <= _LOSSLESS_PIXELS else "webp")


def result_pages(result: Result, backdrop: Backdrop) -> dict[str, str]:
    """The text of each of a result's pages, by the name of its file. The pictures are made once, for both."""
    pages = templates()
    script = pages.get_template("viewer.js").render()
    shared: dict[str, Any] = {
        "result": result,
        "accuracy": result.accuracy,
        "title": title_of(result),
        "unit": unit_of(result),
        "script": Markup(script),
        "script_hash": b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "version": version("hsimap"),
        **_map_values(result, backdrop),
    }
    values_by_page = {
        PAGE_FILE: _client_values(result, shared["change_pictures"]),
        REVIEW_FILE: _review_values(result, backdrop, shared["version"]),
    }
    return {name: pages.get_template(name).render(shared | values) for name, values in values_by_page.items()}


def _map_values(result: Result, backdrop: Backdrop) -> dict[str, Any]:
    """What the template of the map and its viewer needs on both pages."""
    legend = result.legend
    lines = ground_lines(result)
    viewer = _viewer_facts(result)
    novel_colour, _ = viewer["confidence"][-1]
    return {
        "viewer": viewer,
        "lines": lines,
        "lines_picture": lines and _address("svg+xml", lines.svg.encode()),
        "legend_sections": legend_sections(result),
        "image": backdrop.image,
        "map": embedded(_enlarged(map_picture(result.map, legend))),
        "confidence": embedded(confidence_picture(result.confidence, result.unlike, legend)),
        "change_pictures": _change_pictures(result.change, backdrop) if result.change else {},
        "has_confidence": result.confidence.min() != NO_CONFIDENCE,
        "has_unmapped": np.count_nonzero(result.map) < result.grid.pixels,
        "marked": result.classes[0].unlike_pixels is not None,
        "novel_colour": "#" + bytes(novel_colour).hex(),
    }


def _viewer_facts(result: Result) -> dict[str, Any]:
    """The ``MapFacts`` of viewer.js."""
    legend = result.legend
    return {
        "rows": result.grid.rows,
        "columns": result.grid.columns,
        "step": lattice_step(result.grid),
        "parts": placed_parts(result.grid),
        "classes": list(zip(distinct_colours(legend), (entry.name for entry in legend), strict=True)),
        "confidence": confidence_ramp(legend),
        "bars": [asdict(bar) for bar in scale_bars(result.grid)],
    }


def _client_values(result: Result, change_pictures: Mapping[str, str]) -> dict[str, Any]:
    checking = client_text.client_checking(result)
    return {
        "amounts": client_text.client_amounts(result),
        "area_basis": client_text.client_area_basis(result),
        "accuracy_text": client_text.client_accuracy(result),
        "checked_part": client_text.client_checked_part(result),
        "warnings": client_text.client_warnings(result),
        "rows": class_rows(result),
        "rough": rough_figure,
        "shares": SHARES,
        "novel_meaning": "unlike all the examples",
        "labels": None,
        "change_pictures": {name: picture for name, picture in change_pictures.items() if name != "magnitude"},
        "from_to": as_html([from_to_table(result.change)]) if result.change and result.change.table else "",
        "making": client_text.client_making(result),
        "checking": checking,
        "lesser_limits": client_text.client_lesser_limits(result),
        "terms": terms_in(note.words_for("client") for note in result.notes if note.is_limit),
        "sources": client_text.client_sources(result),
        "references": references_in(checking),
    }


def _review_values(result: Result, backdrop: Backdrop, our_version: str) -> dict[str, Any]:
    methods = methods_paragraph(result, our_version)
    spectra = [entry.spectrum for entry in result.classes if entry.spectrum]
    return {
        "report_file": PAGE_FILE,
        "headline": headline(result),
        "novel_meaning": "novel: unlike anything labelled",
        "labels": backdrop.labels,
        "bounds": backdrop.bounds,
        "most_suspects": _MOST_SUSPECTS,
        "nothing_to_judge": NOTHING_TO_JUDGE,
        "class_facts": class_facts(result),
        "map_distance": ground_distance(result, result.accuracy.map_distance or 0),
        "chart": spectra and result.bands and spectra_chart(result.bands, spectra),
        "chart_size": f"{WIDTH} {HEIGHT}",
        "methods": methods,
        "references": references_in(methods),
        "command": result.command and without_folders(result.command),
    }


def _change_pictures(change: Change, backdrop: Backdrop) -> dict[str, str]:
    """The further pictures of a map of change, by the names of their layers in the viewer."""
    pictures = {"later-image": backdrop.later_image} if backdrop.later_image else {}
    for name, ids in ("earlier-map", change.earlier), ("later-map", change.later):
        if ids is not None:
            pictures[name] = embedded(_enlarged(map_picture(ids, change.legend)))
    if change.magnitude is not None:
        # The threshold is the middle of the range from black to white.
        grey = at_picture_size(change.magnitude)[..., None].repeat(3, axis=2)
        pictures["magnitude"] = _embedded_image(stretched(grey, np.tile([0, 2 * change.threshold], (3, 1))))
    return pictures


def _enlarged(picture: Image.Image) -> Image.Image:
    """Repeat the pixels of a small map. Most PDF readers would blur them once the page is printed."""
    factor = max(1, _PRINTED_SIDE // max(picture.size))
    return picture.resize((factor * picture.width, factor * picture.height), Image.Resampling.NEAREST)


def without_folders(command: str) -> str:
    """A command line in which each file has only its name.

    >>> without_folders("hsimap classify /data/scene.tif --mask=clouds/june.tif --title Wet/dry")
    'hsimap classify scene.tif --mask=june.tif --title Wet/dry'
    """
    words = shlex.split(command)
    shortened = []
    for previous, word in zip(["", *words], words, strict=False):
        option, _, value = word.partition("=") if word.startswith("--") else (previous, "", word)
        if value and option not in _TEXT_OPTIONS:
            word = word.removesuffix(value) + File(value).words_for("client")
        shortened.append(word)
    return shlex.join(shortened)


def _with_commands(text: str, reader: Reader) -> Markup:
    """A message in a reader's words as HTML, with its commands set as code."""
    if isinstance(text, Command):
        return Markup("<code>{}</code>").format(text.words_for(reader).strip("`"))
    if isinstance(text, Message) and not isinstance(text, File | Option):
        return Markup("").join(_with_commands(part, reader) for part in text.parts)
    return escape(words_for(text, reader))


def embedded(picture: Image.Image, kind: str = "png") -> str:
    """A picture as a ``data:`` address."""
    file = BytesIO()
    picture.save(file, kind, compress_level=6, quality=85, method=2)
    return _address(kind, file.getvalue())


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
