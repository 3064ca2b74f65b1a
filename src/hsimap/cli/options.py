"""The arguments and options that several commands share, and how a command's help lists them.

Each is declared once, as an annotation that Typer reads, so that it has one name and meaning everywhere. A command
takes one as a parameter: ``seed: Seed = 0`` gives it ``--seed``. Those for reading cubes and labels come in groups,
which are in `input_options`.
"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

#: The reducers' names for the help. They are spelled out because importing their catalogue would slow the help down.
REDUCERS = "glms, glms-spatial, pca, mnf, isomap, lle, le, npe, lpp, lltsa, spp or isometric-projection"
LABELS_HELP = "The training labels: points or polygons, a CSV or .xlsx, ENVI ROIs, or a raster with 0 for unlabelled."

# What a command reads and writes
CubePath = Annotated[
    str,
    Argument(
        metavar="CUBE",
        help="The image: a sensor product, an ENVI, GeoTIFF or .mat file, a folder of bands, a pattern in quotes for "
        "several images, or a benchmark scene such as indian-pines.",
    ),
]
MoreCubes = Annotated[
    list[str] | None,
    Option(
        "--cube",
        metavar="FILE",
        help="A further flight line or plot to map with CUBE, or a pattern in quotes for many. May be repeated.",
    ),
]
Crs = Annotated[
    str | None,
    Option(
        "--crs",
        metavar="CRS",
        help="The labels' CRS, such as EPSG:32633. For rows and columns, give pixels or pixels-from-1.",
    ),
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The labels' text encoding, if not UTF-8.")]
Data = Annotated[str | None, Option(metavar="DIR", help="A folder that holds the files of benchmark scenes.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the map and the report.")]
LayerOut = Annotated[Path, Option(metavar="FILE.gpkg", help="The layer of points to write.")]
MapPath = Annotated[
    str, Argument(metavar="MAP", help="The folder that classify or predict wrote, or any class raster.")
]

# How the map is made and reported
Settings = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="A setting of the method, such as brightness=normalise. May be repeated."
    ),
]
Area = Annotated[
    str | None, Option(metavar="FILE", help="Polygons of the study area. Pixels outside them are left out.")
]
Merges = Annotated[
    list[str] | None,
    Option(
        "--merge",
        metavar="A,B=NAME",
        help="Train on the classes A and B separately, and map them as one class, NAME. May be repeated.",
    ),
]
MinArea = Annotated[
    str | None,
    Option(
        metavar="AREA",
        help="The minimum mapping unit, such as 0.5ha, 500m2 or 9px. Smaller patches join a neighbouring class.",
    ),
]
Probabilities = Annotated[
    bool, Option("--probabilities", help="Also write probabilities.tif, with each class's probability in percent.")
]
Zones = Annotated[
    str | None,
    Option(metavar="FILE", help="Polygons, such as districts, for a table of each one's area by class (zones.csv)."),
]
ZoneField = Annotated[str | None, Option(metavar="NAME", help="The column of --zones that holds their names.")]
Colours = Annotated[
    list[str] | None,
    Option("--colour", metavar="CLASS=COLOUR", help='The colour of a class, as in "water=#1f78b4". May be repeated.'),
]
Rgb = Annotated[
    str | None,
    Option(
        "--rgb",
        metavar="R,G,B",
        help="The bands that pictures show, by number from 1 or by wavelength, as in 4,3,2 or 660,560,480nm.",
    ),
]
Title = Annotated[str | None, Option(metavar="TEXT", help="The title of the report and of the printed map.")]

# How the command runs
Json = Annotated[bool, Option("--json", help="Print JSON in place of text.")]
Overwrite = Annotated[
    bool,
    Option(
        "--overwrite", help="Replace an earlier result. Inputs, and files that you have edited, are never replaced."
    ),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The seed for every random choice.")]
Threads = Annotated[int | None, Option(min=1, metavar="N", help="The cores to use; all by default.")]
Tile = Annotated[
    int | None,
    Option(
        min=1,
        metavar="PIXELS",
        help="The side of the tiles in which the image is processed; up to 600 by default. Smaller tiles take "
        "less memory.",
    ),
]
Device = Annotated[str, Option(metavar="NAME", help="Where a neural network runs: auto, cpu, cuda or mps.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress and no notes.")]


def parse_settings(texts: list[str] | None) -> dict[str, str]:
    """Turn the ``KEY=VALUE`` texts of a repeated option, such as ``--set``, into a mapping."""
    settings = {}
    for text in texts or []:
        key, _, value = text.partition("=")
        settings[key.strip()] = value
    return settings


#: The help of a command with more options than this lists the shared ones under headings.
_MAX_OPTIONS_WITHOUT_HEADINGS = 12
_OPTIONS_BY_HEADING = {
    "Options for the map": "--area --merge --min-area --probabilities --zones --zone-field --colour --rgb --title",
    "Options for reading the labels": (
        "--labels --group-field --layer --crs --read-as --point-radius --style --encoding"
    ),
    "Options for reading the cube": (
        "--cube --stack --mask --clouds --drop-bands --nodata --scale --stack-scale --match-bands --variable "
        "--axes --data"
    ),
    "Options for the run": "--seed --device --threads --tile --scheduler --overwrite --quiet --help",
}


class GroupedHelpCommand(TyperCommand):
    """A command whose help lists its own options first, and then the shared ones by their purpose."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        help_rows = {parameter.opts[0]: parameter.get_help_record(ctx) for parameter in self.get_params(ctx)}
        for heading, names in _help_sections(list(help_rows)).items():
            if names:
                with formatter.section(heading):
                    formatter.write_dl([help_rows[name] for name in names])


def _help_sections(names: list[str]) -> dict[str, list[str]]:
    """Sort the names of a command's arguments and options under the headings of its help."""
    arguments = [name for name in names if not name.startswith("--")]
    options = [name for name in names if name.startswith("--")]
    if len(options) <= _MAX_OPTIONS_WITHOUT_HEADINGS:
        return {"Arguments": arguments, "Options": options}
    shared_sections = {
        heading: [name for name in shared.split() if name in options] for heading, shared in _OPTIONS_BY_HEADING.items()
    }
    shared_options = {name for section in shared_sections.values() for name in section}
    own_options = [name for name in options if name not in shared_options]
    return {"Arguments": arguments, "Options": own_options, **shared_sections}
