"""Reading the JSON file of the annotation program labelme, which has named shapes in the pixels of a picture."""

import base64
import json
import re
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from PIL import Image
from rasterio.features import shapes as polygonise

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.messages import File
from hsimap.io.class_values import as_text
from hsimap.io.vectors.feature_table import FeatureTable, Pixels

# What labelme's own examples call the shapes that cut holes into others.
_HOLES = ("_background_", "__ignore__")


def labelme_content(text: str) -> dict[str, Any] | None:
    """Parse a file of labelme. Return None for other JSON, such as GeoJSON."""
    content = json.loads(text) if re.search(r'"shapes"\s*:\s*\[', text) else None
    return content if isinstance(content, dict) and "shapes" in content else None


def read_labelme(path: Path, content: dict[str, Any], image: str, grid: Grid) -> FeatureTable:
    """Make a feature of each shape in the parsed ``content``. ``image`` and ``grid`` are the image's name and grid."""
    rows = content.get("imageHeight") or grid.rows
    columns = content.get("imageWidth") or grid.columns
    if (rows, columns) != grid.shape:
        raise InputError(
            "{file} was drawn on a picture of {size}, and {image} has {grid}. "
            "Draw on a picture of the whole image, at its own size.",
            file=path,
            size=Grid(rows, columns),
            image=image,
            grid=grid,
        )
    entries = content["shapes"]
    if not entries:
        raise InputError("{file} holds no shape. Draw some in labelme, and save them.", file=path)
    names = np.array([as_text(entry.get("label")) for entry in entries], object)
    groups = np.array([as_text(entry.get("group_id")) for entry in entries], object)
    shapes = np.empty(len(entries), object)
    shapes[:] = [_shape(path, entry) for entry in entries]
    kept = ~np.isin(names, _HOLES)
    return FeatureTable(
        File(path),
        ids=np.arange(1, len(entries) + 1).astype(str)[kept],
        shapes=_as_painted(shapes, names)[kept],
        frame=Pixels(),
        columns={"label": names[kept], "group_id": groups[kept]},
        id_word="shapes",
        class_column="label",
    )


def _shape(path: Path, entry: dict[str, Any]) -> shapely.Geometry:
    kind = entry.get("shape_type") or "polygon"
    points = np.array(entry["points"], np.float64).reshape(-1, 2)
    if kind in ("point", "points") or len(points) < 2:
        return shapely.MultiPoint(points)
    if kind == "circle":
        centre, point_on_rim = points[:2]
        return shapely.Point(centre).buffer(np.linalg.norm(point_on_rim - centre))
    if kind == "mask":
        return _mask_outline(entry["mask"], top_left=np.floor(points.min(axis=0)))
    if kind == "rectangle":
        return shapely.box(*points.min(axis=0), *points.max(axis=0))
    if kind in ("line", "linestrip") or len(points) < 3:
        return shapely.LineString(points)
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        return shapely.make_valid(shapely.Polygon(points), method="structure")
    raise InputError(
        "{file} has a shape of the type '{kind}', which is unknown. Draw it as a polygon.",
        file=path,
        kind=as_text(kind)[:40],
    )


def _mask_outline(encoded_picture: str, top_left: Array) -> shapely.MultiPolygon:
    """Trace a mask, which labelme stores as a small picture in Base64. ``top_left`` is its x and y on the image."""
    with Image.open(BytesIO(base64.b64decode(encoded_picture))) as picture:
        is_inside = np.asarray(picture.convert("L")) > 0
    outlines = polygonise(is_inside.astype(np.uint8), is_inside, transform=Affine.translation(*top_left))
    return shapely.MultiPolygon([shapely.geometry.shape(outline) for outline, _ in outlines])


def _as_painted(shapes: Array, names: Array) -> Array:
    """Return the visible part of each shape. labelme paints them in order, so a later pond is cut out of a field."""
    visible = shapes.copy()
    intersecting_pairs = shapely.STRtree(shapes).query(shapes, predicate="intersects").T
    for lower, upper in intersecting_pairs:
        if lower < upper and names[lower] != names[upper] and shapes[upper].area:
            rest = shapely.difference(visible[lower], shapes[upper])
            # A shape that another class hides altogether stays, so that the user is told of the conflict.
            if not rest.is_empty or names[upper] in _HOLES:
                visible[lower] = rest
    return visible
