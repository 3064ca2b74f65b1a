"""``report.html``: one file that uses no network."""

from __future__ import annotations

import hashlib
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from io import BytesIO
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image, WebPImagePlugin  # noqa: F401 (or Pillow loads every plugin to find it)

from hsimap.accuracy.label_check import SuspectGroup
from hsimap.core.arrays import Array
from hsimap.core.labels import Labels
from hsimap.core.lattice import lattice_step
from hsimap.core.notes import level_of
from hsimap.report.file_names import file_name, without_folders
from hsimap.report.label_outlines import outlines_svg, suspect_bounds
from hsimap.report.methods_text import methods_paragraph, references_in
from hsimap.report.pictures import (
    confidence_picture,
    confidence_ramp,
    distinct_colours,
    label_overlay,
    map_picture,
    novel_colour,
)
from hsimap.report.scale_bar import scale_bars
from hsimap.report.spectra_chart import HEIGHT, WIDTH, spectra_chart
from hsimap.report.text import ground_distance, headline, title_of

if TYPE_CHECKING:
    from hsimap.results.result import Result

_LOSSLESS_PIXELS = 200_000
_MOST_SUSPECTS = 100
_PRINTED_SIDE, _OVERLAY_SIDE = 1200, 1500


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
    pages.filters["file_name"] = file_name
    pages.filters["with_commands"] = _with_commands
    pages.filters["level"] = level_of
    return pages


@dataclass(frozen=True)
class Backdrop:
    """All of the page that needs the cube and the label file.

    ``image`` and ``labels`` are the addresses of embedded pictures, and ``bounds`` those of the suspect labels.
    """

    image: str
    labels: str | None
    bounds: Mapping[tuple[int, int], str] = field(default_factory=dict)


def backdrop_of(preview: Array, labels: Labels | None, suspects: Sequence[SuspectGroup] = ()) -> Backdrop:
    image = Image.fromarray(preview)
    kind = "png" if image.width * image.height <= _LOSSLESS_PIXELS else "webp"
    if not labels:
        return Backdrop(embedded(image, kind), None)
    if svg := outlines_svg(labels):
        outlines = _address("svg+xml", svg.encode())
    else:
        outlines = embedded(Image.fromarray(label_overlay(labels, _OVERLAY_SIDE)))
    return Backdrop(embedded(image, kind), outlines, suspect_bounds(labels, suspects[:_MOST_SUSPECTS]))


def backdrop_in(page: str) -> Backdrop:
    """That of a report which was written before."""
    pictures = dict(re.findall(r'<img id="([a-z-]+)" src="(data:image/[a-z+]+;base64,[\w+/=]+)"', page))
    buttons = re.findall(r'data-row="(\d+)" data-column="(\d+)" data-bounds="([\d ]+)"', page)
    return Backdrop(
        pictures.get("picture-image") or embedded(Image.new("RGBA", (1, 1))),
        pictures.get("label-layer"),
        {(int(row), int(column)): bounds for row, column, bounds in buttons},
    )


def report_html(result: Result, backdrop: Backdrop) -> str:
    pages, methods = templates(), methods_paragraph(result, version("hsimap"))
    script, legend = pages.get_template("viewer.js").render(), result.legend
    spectra = [entry.spectrum for entry in result.classes if entry.spectrum]
    viewer = {
        "rows": result.grid.rows,
        "columns": result.grid.columns,
        "step": lattice_step(result.grid),
        "transform": result.grid.transform and tuple(result.grid.transform)[:6],
        "classes": list(zip(distinct_colours(legend), (entry.name for entry in legend), strict=True)),
        "confidence": confidence_ramp(legend),
        "bars": [asdict(bar) for bar in scale_bars(result.grid)],
    }
    return pages.get_template("report.html").render(
        result=without_folders(result),
        title=title_of(result),
        accuracy=result.accuracy,
        headline=headline(result),
        map_distance=ground_distance(result, result.accuracy.map_distance or 0),
        methods=methods,
        references=references_in(methods),
        image=backdrop.image,
        map=embedded(_enlarged(map_picture(result.map, legend))),
        confidence=embedded(confidence_picture(result.confidence, result.unlike, legend)),
        labels=backdrop.labels,
        bounds=backdrop.bounds,
        most_suspects=_MOST_SUSPECTS,
        novel_colour="#" + bytes(novel_colour(legend)).hex(),
        chart=spectra and spectra_chart(result.bands, spectra),
        chart_size=f"{WIDTH} {HEIGHT}",
        viewer=viewer,
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("hsimap"),
    )


def _enlarged(picture: Image.Image) -> Image.Image:
    """Once the page is printed to a PDF, most readers would blur the pixels of a small map."""
    factor = max(1, _PRINTED_SIDE // max(picture.size))
    return picture.resize((factor * picture.width, factor * picture.height), Image.Resampling.NEAREST)


def _with_commands(sentence: str) -> Markup:
    return Markup(re.sub("`(hsimap[ .][a-z ()-]+)`", r"<code>\1</code>", str(escape(sentence))))


def embedded(picture: Image.Image, kind: str = "png") -> str:
    file = BytesIO()
    picture.save(file, kind, compress_level=6, quality=85, method=2)
    return _address(kind, file.getvalue())


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
