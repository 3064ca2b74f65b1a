"""``report.html``: one file that uses no network."""

import hashlib
import re
from base64 import b64encode
from importlib.metadata import version
from io import BytesIO
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image, WebPImagePlugin  # noqa: F401 (or Pillow loads every plugin to find it)

from hsimap.core.lattice import lattice_step
from hsimap.core.results import MappedScene
from hsimap.report.pictures import (
    UNLIKE_COLOUR,
    confidence_picture,
    confidence_ramp,
    distinct_colours,
    label_overlay,
    map_picture,
)
from hsimap.report.spectra_chart import HEIGHT, WIDTH, spectra_chart
from hsimap.report.text import headline, methods_paragraph

_LOSSLESS_PIXELS = 200_000


def templates() -> Environment:
    pages = Environment(
        loader=PackageLoader("hsimap.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["figure"] = lambda value, form: "–" if value is None else format(value, form)
    pages.filters["file_name"] = lambda path: PurePath(path).name
    pages.filters["with_commands"] = _with_commands
    return pages


def report_html(scene: MappedScene) -> str:
    pages = templates()
    script, legend = pages.get_template("viewer.js").render(), scene.classifier.legend
    spectra = [entry.spectrum for entry in scene.classes if entry.spectrum]
    preview = Image.fromarray(scene.preview)
    viewer = {
        "rows": scene.grid.rows,
        "columns": scene.grid.columns,
        "step": lattice_step(scene.grid),
        "transform": scene.grid.transform and tuple(scene.grid.transform)[:6],
        "classes": list(zip(distinct_colours(legend), (entry.name for entry in legend), strict=True)),
        "confidence": confidence_ramp(),
    }
    return pages.get_template("report.html").render(
        scene=scene,
        title=PurePath(scene.inputs["cube"]).name,
        accuracy=scene.accuracy,
        headline=headline(scene),
        methods=methods_paragraph(scene, version("hsimap")),
        image=embedded(preview, "png" if preview.width * preview.height <= _LOSSLESS_PIXELS else "webp"),
        map=embedded(map_picture(scene.map, legend)),
        confidence=embedded(confidence_picture(scene.confidence, scene.unlike)),
        labels=scene.labels and embedded(Image.fromarray(label_overlay(scene.labels))),
        unlike_colour=UNLIKE_COLOUR,
        chart=spectra and spectra_chart(scene.classifier.bands, spectra),
        chart_size=f"{WIDTH} {HEIGHT}",
        viewer=viewer,
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("hsimap"),
    )


def _with_commands(sentence: str) -> Markup:
    return Markup(re.sub("`(hsimap [a-z -]+)`", r"<code>\1</code>", str(escape(sentence))))


def embedded(picture: Image.Image, kind: str = "png") -> str:
    file = BytesIO()
    picture.save(file, kind, compress_level=6, quality=85)
    return f"data:image/{kind};base64,{b64encode(file.getvalue()).decode()}"
