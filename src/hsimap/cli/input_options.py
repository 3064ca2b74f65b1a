"""The options that say how to read a cube and its labels, shared by the commands that take those.

Each group is a dataclass whose fields are the options, and whose methods open the input with them. A command takes a
whole group as one parameter, with the help of `with_option_groups`. The readers are imported only when they are used,
so that the help is instant.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hsimap.cli.options import Crs, Data, Encoding, GroupedHelpCommand

if TYPE_CHECKING:
    from hsimap.core.cube import Cube
    from hsimap.core.labels import Labels


@dataclass(frozen=True)
class CubeOptions:
    """The options for reading a cube. Each field is also a keyword of `open_cube`."""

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
    nodata: Annotated[
        float | None, Option(metavar="VALUE", help="A stored value that marks nodata. With 'nan', none is inferred.")
    ] = None
    scale: Annotated[
        str | None,
        Option(metavar="GAIN[,OFFSET]", help="Read the cube as stored value × gain + offset, whatever it says itself."),
    ] = None
    stack_scale: Annotated[
        str | None, Option(metavar="GAIN[,OFFSET]", help="The same for stacked files whose scale cannot be told.")
    ] = None
    drop_bands: Annotated[
        list[str] | None,
        Option(
            metavar="LIST", help="Bands to leave out, by number from 1 or by wavelength, as in 1-5,104,1340-1450nm."
        ),
    ] = None
    match_bands: Annotated[
        str, Option(metavar="CHOICE", help="Match bands without wavelengths by their 'name' or their 'order'.")
    ] = "name"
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
        """The input files that these options name, which no output may replace."""
        return [*(self.stack or []), self.mask]

    @property
    def keywords(self) -> dict[str, Any]:
        """The options as keyword arguments for `open_cube`."""
        drop_bands = ",".join(self.drop_bands) if self.drop_bands else None
        return asdict(self) | {"drop_bands": drop_bands}

    def open(self, path: str, threads: int | None = None) -> "Cube":
        from hsimap.core.parallel import running
        from hsimap.io.cubes import open_cube

        with running(threads):  # opening a compressed file can unpack much of it, on several threads
            return open_cube(path, **self.keywords)

    def open_all(self, path: str, more: list[str] | None, threads: int | None) -> "Cube":
        """Open the argument CUBE, in one mosaic with any further flight lines or plots."""
        from hsimap.io.mosaics import open_mosaic, with_patterns_expanded

        return open_mosaic([self.open(line, threads) for line in with_patterns_expanded([path, *(more or [])])])


@dataclass(frozen=True)
class LabelOptions:
    """The options for reading the argument LABELS, and any further files of training or test labels."""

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
    read_as: Annotated[
        str | None,
        Option(
            metavar="CHOICE",
            help="For labels with both places and spectra: 'points' labels the image there, and 'library' trains on "
            "the file's own spectra.",
        ),
    ] = None
    point_radius: Annotated[
        float, Option(min=0, metavar="METRES", help="Let each training point label all pixels within this distance.")
    ] = 0
    style: Annotated[str | None, Option(metavar="FILE.qml", help="A QGIS style with class names and colours.")] = None
    encoding: Encoding = None
    data: Data = None

    @property
    def files(self) -> list[str | None]:
        """The input files that these options name, which no output may replace."""
        return [*(self.labels_files or []), self.style]

    def open(self, path: str, cube: "Cube") -> "Labels":
        """Open the argument LABELS, and join it with every further file of training labels."""
        from hsimap.io.labels.opening import join_labels, open_labels

        for_training: dict[str, Any] = {
            "group_field": self.group_field,
            "point_radius": self.point_radius,
            "read_as": self.read_as,
        }
        first = open_labels(
            path,
            cube,
            self.field,
            layer=self.layer,
            style=self.style,
            crs=self.crs,
            encoding=self.encoding,
            data=self.data,
            **for_training,
        )
        further = [self._open_further(file, cube, path, **for_training) for file in self.labels_files or []]
        return join_labels([first, *further])

    def open_test(self, path: str, cube: "Cube", first: str) -> "Labels":
        """Open the test labels, grouped by ``--group-field`` if they have that column too. ``first`` is LABELS."""
        from hsimap.io.labels.class_column import MissingColumnError

        try:
            return self._open_further(path, cube, first, group_field=self.group_field, read_as="points")
        except MissingColumnError:
            return self._open_further(path, cube, first, read_as="points")

    def open_sample(self, path: str, cube: "Cube", first: str) -> "Labels":
        """Open a filled-in sample. Its answers are in its own column, whatever ``--field`` says."""
        return replace(self, field=None)._open_further(path, cube, first, read_as="points")

    def _open_further(self, path: str, cube: "Cube", first: str, **keywords: Any) -> "Labels":
        """Open a file of labels besides LABELS, whose path is ``first``.

        ``--layer`` and ``--style`` are for LABELS alone. `open_further_labels` decides whether ``--crs`` and
        ``--encoding`` hold for this file too.
        """
        from hsimap.io.labels.further_files import open_further_labels
        from hsimap.io.labels.opening import open_labels

        opener = partial(open_labels, path, cube, self.field, data=self.data, **keywords)
        return open_further_labels(path, first, cube, opener, self.crs, self.encoding)


class CommandWithFlightLines(GroupedHelpCommand):
    """A command that takes further flight lines with ``--cube``, and explains that if it is given too many files."""

    allow_extra_args = True

    def invoke(self, ctx: Any) -> Any:
        if ctx.args:
            ctx.fail(
                f"There is no place for {' '.join(ctx.args)}. Give one cube and one file of labels, and put --cube "
                "before each further flight line. For many cubes, or a scene with one file a band, give a pattern "
                "in quotes. A name with spaces needs quotes too."
            )
        return super().invoke(ctx)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a whole group of options as one parameter, such as ``cube_options: CubeOptions``.

    Typer makes an option of each parameter in a function's signature, and knows no groups. So the function that is
    returned declares every field of the groups as a parameter. When called, it packs them into their dataclasses again.
    """
    declared = signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation for name, parameter in declared.items() if is_dataclass(parameter.annotation)
    }
    group_parameters: dict[str, Parameter] = {}  # by name, so that one in two groups, like `data`, is declared once
    for group in groups.values():
        group_parameters.update(signature(group).parameters)
    parameters = [parameter for name, parameter in declared.items() if name not in groups]
    parameters += [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in group_parameters.values()]

    @wraps(command)
    def run(**given: Any) -> None:
        arguments = {name: value for name, value in given.items() if name not in group_parameters}
        for name, group in groups.items():
            arguments[name] = group(**{field.name: given[field.name] for field in fields(group)})
        command(**arguments)

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
