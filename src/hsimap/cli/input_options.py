"""The options that say how to read a cube and its labels, shared by the commands that take those."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hsimap.cli.options import Command, Crs, Data, Encoding

if TYPE_CHECKING:
    from hsimap.core.cube import Cube
    from hsimap.core.labels import Labels


@dataclass(frozen=True)
class CubeOptions:
    stack: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="More bands for the same ground, such as a height model or another date. May be repeated.",
        ),
    ] = None
    variable: Annotated[str | None, Option(metavar="NAME", help="The cube's array in a .mat or HDF5 file.")] = None
    axes: Annotated[
        str | None,
        Option(metavar="ORDER", help="The order of the axes, if the file does not say, such as bands,rows,columns."),
    ] = None
    nodata: Annotated[float | None, Option(metavar="VALUE", help="A stored value that marks nodata.")] = None
    drop_bands: Annotated[
        list[str] | None,
        Option(
            metavar="LIST", help="Bands to leave out, by number from 1 or by wavelength, as in 1-5,104,1340-1450nm."
        ),
    ] = None
    mask: Annotated[
        str | None,
        Option(metavar="FILE", help="Leave out the pixels in these polygons, or where this raster is not 0."),
    ] = None
    clouds: Annotated[
        str,
        Option(
            metavar="CHOICE",
            help="What to do with the provider's cloud masks: 'mask' leaves out cloud and shadow, 'strict' also "
            "cirrus and haze, and 'keep' nothing.",
        ),
    ] = "mask"
    data: Data = None

    @property
    def files(self) -> list[str | None]:
        return [*(self.stack or []), self.mask]

    @property
    def keywords(self) -> dict[str, Any]:
        return asdict(self) | {"drop_bands": ",".join(self.drop_bands) if self.drop_bands else None}

    def open(self, path: str, threads: int | None = None) -> "Cube":
        from hsimap.core.parallel import running
        from hsimap.io.cubes import open_cube

        with running(threads):  # a look at a compressed file unpacks much of it
            return open_cube(path, **self.keywords)

    def open_all(self, path: str, more: list[str] | None, threads: int | None) -> "Cube":
        """CUBE, in one mosaic with any further flight lines."""
        from hsimap.io.mosaics import open_mosaic

        return open_mosaic([self.open(own, threads) for own in (path, *(more or []))])


@dataclass(frozen=True)
class LabelOptions:
    field: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The column of LABELS that holds the class. It is found for you if there is no doubt.",
        ),
    ] = None
    labels_files: Annotated[
        list[str] | None, Option("--labels", metavar="FILE", help="More training labels. May be repeated.")
    ] = None
    group_field: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="A column, such as a plot number. Labels that share its value are not independent, and are held out "
            "together.",
        ),
    ] = None
    layer: Annotated[
        str | None, Option(metavar="NAME", help="The layer, sheet or array of LABELS, if it has several.")
    ] = None
    crs: Crs = None
    point_radius: Annotated[
        float, Option(min=0, metavar="METRES", help="Let each training point label all pixels within this distance.")
    ] = 0
    style: Annotated[str | None, Option(metavar="FILE.qml", help="A QGIS style with class names and colours.")] = None
    encoding: Encoding = None
    data: Data = None

    @property
    def files(self) -> list[str | None]:
        return [*(self.labels_files or []), self.style]

    def open(self, path: str, cube: "Cube") -> "Labels":
        """LABELS, joined with every further file of training labels."""
        from hsimap.io.labels.opening import join_labels, open_labels

        for_all: dict[str, Any] = {"group_field": self.group_field, "point_radius": self.point_radius}
        first_only: dict[str, Any] = {"layer": self.layer, "style": self.style, "crs": self.crs}
        first = open_labels(path, cube, self.field, encoding=self.encoding, data=self.data, **first_only, **for_all)
        return join_labels(
            [first, *(self._open_further(more, cube, path, **for_all) for more in self.labels_files or [])]
        )

    def open_test(self, path: str, cube: "Cube", first: str) -> "Labels":
        """The test labels, with their plots if they have that column too."""
        from hsimap.io.labels.class_column import MissingColumnError

        try:
            return self._open_further(path, cube, first, group_field=self.group_field)
        except MissingColumnError:
            return self._open_further(path, cube, first)

    def _open_further(self, path: str, cube: "Cube", first: str, **more: Any) -> "Labels":
        """A further file, beside the ``first``."""
        from hsimap.io.labels.further_files import open_further_labels
        from hsimap.io.labels.opening import open_labels

        opener = partial(open_labels, path, cube, self.field, data=self.data, **more)
        return open_further_labels(path, first, cube, opener, self.crs, self.encoding)


class TakesLines(Command):
    """A command with ``--cube``, which says so when it is given more files than it takes."""

    allow_extra_args = True

    def invoke(self, ctx: Any) -> Any:
        if ctx.args:
            ctx.fail(
                f"There is no place for {' '.join(ctx.args)}. Give one cube and one file of labels, and put --cube "
                "before each further flight line. For a scene with one file a band, give their folder, or a pattern "
                "in quotes. A name with spaces needs quotes too."
            )
        return super().invoke(ctx)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and hand the command the dataclass."""
    declared = signature(command).parameters
    groups: dict[str, Any] = {
        name: entry.annotation for name, entry in declared.items() if is_dataclass(entry.annotation)
    }
    grouped = {name: entry for group in groups.values() for name, entry in signature(group).parameters.items()}
    parameters = [entry for name, entry in declared.items() if name not in groups]
    parameters += [entry.replace(kind=Parameter.KEYWORD_ONLY) for entry in grouped.values()]

    @wraps(command)
    def run(**given: Any) -> None:
        made = {name: group(*(given[entry.name] for entry in fields(group))) for name, group in groups.items()}
        command(**{name: value for name, value in given.items() if name not in grouped}, **made)

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {entry.name: entry.annotation for entry in parameters}
    return run
