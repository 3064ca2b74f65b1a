"""``report.html``: one file that uses no network."""

from base64 import b64encode
from importlib.metadata import version
from io import BytesIO
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from hsimap.core.arrays import Array
from hsimap.core.results import MappedScene
from hsimap.report.pictures import map_picture
from hsimap.report.text import headline


def report_html(scene: MappedScene) -> str:
    pages = Environment(
        loader=PackageLoader("hsimap.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["figure"] = lambda value, form: "–" if value is None else format(value, form)
    return pages.get_template("report.html").render(
        scene=scene,
        title=PurePath(scene.inputs["cube"]).name,
        accuracy=scene.accuracy,
        headline=headline(scene),
        image=_embedded(scene.preview),
        map=_embedded(map_picture(scene.map, scene.classifier.legend)),
        version=version("hsimap"),
    )


def _embedded(picture: Array) -> str:
    file = BytesIO()
    Image.fromarray(picture).save(file, "PNG", compress_level=3)
    return "data:image/png;base64," + b64encode(file.getvalue()).decode()
