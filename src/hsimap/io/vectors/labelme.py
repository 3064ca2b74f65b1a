"""The JSON file of the annotation program labelme: named shapes, in the pixels of a picture."""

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
from rasterio.features import shapes as outlines

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.messages import File
from hsimap.io.class_values import as_text
from hsimap.io.vectors.feature_table import FeatureTable, Pixels

# What labelme's own examples call the shapes that cut holes into others.
_HOLES = ("_background_", "__ignore__")


def labelme_content(text: str) -> dict[str, Any] | None:
    """None for other JSON, such as GeoJSON."""
    content = json.loads(text) if re.search(r'"shapes"\s*:\s*\[', text) else None
    return content if isinstance(content, dict) and "shapes" in content else None


def read_labelme(path: Path, content: dict[str, Any], image: str, grid: Grid) -> FeatureTable:
    size = content.get("imageHeight") or grid.rows, content.get("imageWidth") or grid.columns
    if size != grid.shape:
        raise InputError(
            f"{path} was drawn on a picture of {Grid(*size)}, and {image} has {grid}. "
            "Draw on a picture of the whole image, at its own size."
        )
    if not (entries := content["shapes"]):
        raise InputError(f"{path} holds no shape. Draw some in labelme, and save them.")
    names, groups = (np.array([as_text(entry.get(key)) for entry in entries], object) for key in ("label", "group_id"))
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
    kind, points = entry.get("shape_type") or "polygon", np.array(entry["points"], np.float64).reshape(-1, 2)
    if kind in ("point", "points") or len(points) < 2:
        return shapely.MultiPoint(points)
    if kind == "circle":
        return shapely.Point(points[0]).buffer(np.linalg.norm(points[1] - points[0]))
    if kind == "mask":
        with Image.open(BytesIO(base64.b64decode(entry["mask"]))) as picture:
            inside = np.asarray(picture.convert("L")) > 0
        found = outlines(inside.astype(np.uint8), inside, transform=Affine.translation(*np.floor(points.min(axis=0))))
        return shapely.MultiPolygon([shapely.geometry.shape(outline) for outline, _ in found])
    if kind == "rectangle":
        return shapely.box(*points.min(axis=0), *points.max(axis=0))
    if kind in ("line", "linestrip") or len(points) < 3:
        return shapely.LineString(points)
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        return shapely.make_valid(shapely.Polygon(points), method="structure")
    raise InputError(f"{path} has a shape of the type '{as_text(kind)[:40]}', which is unknown. Draw it as a polygon.")


def _as_painted(shapes: Array, names: Array) -> Array:
    """labelme paints its shapes in order, so a pond that is drawn after a field is cut out of the field."""
    visible = shapes.copy()
    for lower, upper in shapely.STRtree(shapes).query(shapes, predicate="intersects").T:
        if lower < upper and names[lower] != names[upper] and shapes[upper].area:
            rest = shapely.difference(visible[lower], shapes[upper])
            # One that is hidden altogether was given two classes, which is for the user to settle.
            visible[lower] = visible[lower] if rest.is_empty and names[upper] not in _HOLES else rest
    return visible
