"""The table that every reader of points and polygons returns, and the coordinate systems that it can be in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import Styles
from hsimap.core.messages import Message, Option, listing, sentences
from hsimap.core.notes import Note
from hsimap.io.coordinate_systems import parse_crs

#: The column in which the EnMAP-Box keeps spectra, unless its user names another.
PROFILE_COLUMN = "profiles"


@dataclass(frozen=True)
class Pixels:
    """Coordinates in which x is the column and y the row. Both count from ``first``, at the top left corner.

    ``row_first`` is for the lists of pixels in ENVI's XML, whose pairs do not say which number is the row.
    """

    first: int = 0
    row_first: bool = False


#: A coordinate system: a CRS, or the image's own pixels. It is None if unknown.
Frame: TypeAlias = CRS | Pixels | None
_PIXEL_FRAMES = {"pixels": Pixels(0), "pixels-from-1": Pixels(1), "pixels-row-first": Pixels(row_first=True)}


def parse_frame(text: str | int | CRS | None) -> Frame:
    """Read the user's ``crs``, which names a CRS or a way of counting pixels."""
    if text is None:
        return None
    return _PIXEL_FRAMES.get(str(text).strip().lower()) or parse_crs(text)


def stated_crs(text: str | None) -> CRS | None:
    """Return the CRS that a file states. A GeoPackage without one states an undefined or a local one, giving None."""
    crs = CRS.from_user_input(text) if text else None
    is_on_earth = crs and (crs.is_projected or crs.is_geographic) and "Undefined geographic SRS" not in crs.wkt
    return crs if is_on_earth else None


class SeveralLayersError(InputError):
    """It is open which layer or sheet of a file is meant. ``finding`` lists them, without advice or a full stop."""

    finding: Message


def which_layer(path: Path, kind: str, asked: str | None, names: Sequence[str]) -> SeveralLayersError:
    """Make the error that asks for one of the ``names``. ``kind`` is "layer" or "sheet", and ``asked`` a wrong name."""
    missing = f"There is no {kind} '{asked}'." if asked else ""
    finding = Message("{file} has the {kind}s {names}", file=path, kind=kind, names=listing(names))
    question = Message("Say with {layer} which you mean: {finding}.", layer=Option("layer"), finding=finding)
    error = SeveralLayersError(sentences(missing, question))
    error.finding = finding
    return error


def named_columns(names: Sequence[str], columns: Sequence[Array]) -> dict[str, Array]:
    """Return the columns that have a name. Those that share one, as garbled names do, get their number after it."""
    return {
        f"{name} ({number})" if names.count(name) > 1 else name: cells
        for number, (name, cells) in enumerate(zip(names, columns, strict=True), start=1)
        if name
    }


@dataclass(frozen=True)
class FeatureTable:
    """The points, lines and polygons of one file, with a row for each feature.

    Attributes
    ----------
    name, layer
        The file, and the layer in it if its format has layers.
    ids, id_word
        The text by which the user can find each feature, and what that is called: ids, lines, ROIs or index.
    shapes, frame
        Each feature's Shapely geometry or None, and their coordinate system.
    columns
        Each column's cells as tidy text, which is empty where a cell holds nothing.
    faults
        For each row whose shape could not be read, the message to raise if the row turns out to be needed.
    class_column, styles
        The column of classes, and their names and colours, if the format defines them.
    group_column, suggested, held_out
        Only the app's label file has these: the column of plots, a mask of the features that were chosen for being
        hard to classify, and the Shapely points of the random sample, whose pixels no feature may label.
    degrees_assumed
        Whether the frame is WGS 84 only because the columns are called longitude and latitude.
    origin
        If the rows are those of one layer that OGR read: the path, the layer and the encoding that it was read with.
    """

    name: str
    ids: Array
    shapes: Array
    frame: Frame
    columns: dict[str, Array]
    notes: tuple[Note, ...] = ()
    id_word: str = "ids"
    faults: dict[int, Message] = field(default_factory=dict)
    layer: str | None = None
    class_column: str | None = None
    styles: Styles = field(default_factory=dict)
    group_column: str | None = None
    suggested: Array | None = None
    held_out: Array | None = None
    degrees_assumed: bool = False
    origin: tuple[Path | str, str | int, str | None] | None = None

    def in_frame(self, frame: Frame) -> "FeatureTable":
        """Take the coordinates to be in the system that the user gave, if any. They are not transformed."""
        if frame is None or self.frame == frame:
            return self
        if not self.frame:
            return replace(self, frame=frame)
        note = Note(
            "{file}: {crs} overrules the CRS that it states.", audience="analyst", file=self.name, crs=Option("crs")
        )
        return replace(self, frame=frame, notes=(*self.notes, note))
