"""What every reader of points and polygons returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import Styles
from hsimap.core.messages import listing
from hsimap.io.coordinate_systems import parse_crs


@dataclass(frozen=True)
class Pixels:
    """Coordinates in which x is the column and y the row, and the image's outer corner is at ``first``."""

    first: int = 0


#: What coordinates mean. None if the file does not say.
Frame: TypeAlias = CRS | Pixels | None
_PIXEL_FRAMES = {"pixels": Pixels(0), "pixels-from-1": Pixels(1)}


def parse_frame(text: str | int | CRS | None) -> Frame:
    return None if text is None else _PIXEL_FRAMES.get(str(text).strip().lower()) or parse_crs(text)


def stated_crs(text: str | None) -> CRS | None:
    """A GeoPackage says that it has none by one that is undefined, or not on the Earth."""
    crs = CRS.from_user_input(text) if text else None
    return (
        crs if crs and (crs.is_projected or crs.is_geographic) and "Undefined geographic SRS" not in crs.wkt else None
    )


class SeveralLayersError(InputError):
    """A file has several layers or sheets, which ``finding`` lists, and it is open which is meant."""

    finding: str


def which_layer(path: object, kind: str, asked: str | None, names: Sequence[str]) -> SeveralLayersError:
    missing = f"There is no {kind} '{asked}'. " if asked else ""
    finding = f"{path} has the {kind}s {listing(names)}"
    error = SeveralLayersError(f"{missing}Say with --layer which you mean: {finding}.")
    error.finding = finding
    return error


def named_columns(names: Sequence[str], columns: Sequence[Array]) -> dict[str, Array]:
    """The columns that have a name. Those that share one, as garbled names do, are told apart by their number."""
    return {
        f"{name} ({number})" if names.count(name) > 1 else name: cells
        for number, (name, cells) in enumerate(zip(names, columns, strict=True), start=1)
        if name
    }


@dataclass(frozen=True)
class FeatureTable:
    """One row for each feature.

    Attributes
    ----------
    ids, id_word
        What the user can find a feature by, as text, and what those are: ids, lines, ROIs or an index.
    shapes
        Shapely geometries, or None.
    columns
        Tidy text by column name; empty where a cell holds nothing.
    faults
        By row, why its shape could not be read. That matters only if the row has a class.
    class_column, styles
        For formats that say which column is the class, and hold its names and colours.
    group_column, suggested, held_out
        For formats that say so: the column of plots, which features were chosen for being hard, and points that
        nothing may label.
    degrees_assumed
        Whether the frame is WGS 84 only because the columns are called longitude and latitude.
    """

    name: str
    ids: Array
    shapes: Array
    frame: Frame
    columns: dict[str, Array]
    notes: tuple[str, ...] = ()
    id_word: str = "ids"
    faults: dict[int, str] = field(default_factory=dict)
    layer: str | None = None
    class_column: str | None = None
    styles: Styles = field(default_factory=dict)
    group_column: str | None = None
    suggested: Array | None = None
    held_out: Array | None = None
    degrees_assumed: bool = False

    def in_frame(self, frame: Frame) -> "FeatureTable":
        """With the CRS that the user gives, if any."""
        if frame is None or self.frame == frame:
            return self
        overruled = [f"{self.name}: --crs overrules the CRS that it states."] if self.frame else []
        return replace(self, frame=frame, notes=(*self.notes, *overruled))
