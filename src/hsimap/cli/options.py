"""Options that keep one name and meaning in every command.

How a command's help is laid out: its options under headings, where it has many.
"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

_MOST_IN_ONE_LIST = 12
_HEADINGS = {
    "Options for the map": "--area --merge --min-area --probabilities --zones --zone-field --title",
    "Options for reading the labels": "--labels --group-field --layer --crs --point-radius --style --encoding",
    "Options for reading the cube": "--cube --stack --mask --clouds --drop-bands --nodata --variable --axes --data",
    "Options for the run": "--seed --device --threads --tile --scheduler --overwrite --quiet --help",
}


class Command(TyperCommand):
    """Lists the options that are particular to a command first, and then the shared ones by their purpose."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = {entry.opts[0]: entry.get_help_record(ctx) for entry in self.get_params(ctx)}
        sections = {"Arguments": [name for name in rows if not name.startswith("--")]}
        options = [name for name in rows if name.startswith("--")]
        headings = _HEADINGS if len(options) > _MOST_IN_ONE_LIST else {}
        shared = {heading: [name for name in names.split() if name in rows] for heading, names in headings.items()}
        sections["Options"] = [name for name in options if not any(name in names for names in shared.values())]
        for heading, names in (sections | shared).items():
            if names:
                with formatter.section(heading):
                    formatter.write_dl([rows[name] for name in names])


REDUCERS = "glms, glms-spatial, pca, mnf, isomap, lle, le, npe, lpp, lltsa, spp or isometric-projection"
LABELS_HELP = "The training labels: points or polygons, a CSV or .xlsx, ENVI ROIs, or a raster with 0 for unlabelled."

CubePath = Annotated[
    str,
    Argument(
        metavar="CUBE",
        help="The image: a sensor product, an ENVI, GeoTIFF or .mat file, a folder of bands, or a benchmark "
        "scene such as indian-pines.",
    ),
]
MoreCubes = Annotated[
    list[str] | None,
    Option("--cube", metavar="FILE", help="A further flight line, to map with CUBE as one mosaic. May be repeated."),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="A setting of the method, such as brightness=normalise. May be repeated."
    ),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the map and the report.")]
LayerOut = Annotated[Path, Option(metavar="FILE.gpkg", help="The layer of points to write.")]
MapPath = Annotated[
    str, Argument(metavar="MAP", help="The folder that classify or predict wrote, or any class raster.")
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
Title = Annotated[str | None, Option(metavar="TEXT", help="The title of the report and of the printed map.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of text.")]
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
    return {key.strip(): value for key, _, value in (text.partition("=") for text in texts or [])}
