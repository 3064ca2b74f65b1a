"""``hsimap export``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hsimap.cli.options import Colours, Overwrite, Title


def export(
    result: Annotated[
        str, Argument(metavar="RESULT", help="The folder that classify, predict or assess wrote, or any class raster.")
    ],
    out: Annotated[
        Path,
        Option(
            metavar="FILE",
            help="Polygons as .gpkg, .geojson or .shp, or an A4 map as .pdf or .png. Parcels may also be a .csv.",
        ),
    ],
    parcels: Annotated[
        str | None, Option(metavar="FILE", help="Your own polygons, such as parcels or crowns, to give a class each.")
    ] = None,
    title: Title = None,
    author: Annotated[str | None, Option(metavar="TEXT", help="Who made the map, to print below its title.")] = None,
    image_date: Annotated[str | None, Option(metavar="TEXT", help="When the image was taken, to print too.")] = None,
    colours: Colours = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="The layer of --parcels, if it has several.")] = None,
    crs: Annotated[str | None, Option("--crs", metavar="CRS", help="The parcels' CRS, such as EPSG:32633.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The parcels' text encoding, if not UTF-8.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a map as polygons, or as a page to print.

    The ending of --out says which. The page has the legend, the scale, the accuracy and any zones. A PDF goes on
    with the zones' tables, and a PNG is its first page alone. With --parcels, your polygons are written with their own
    columns, and with class, share, confidence and pixels.

    \b
    Example:
      hsimap export result --out cover.pdf --title "Land cover, 2022"
    """
    from hsimap.workflows.exporting import export as workflow

    written = workflow.export(
        result,
        out,
        parcels=parcels,
        title=title,
        author=author,
        image_date=image_date,
        colours=colours,
        layer=layer,
        crs=crs,
        encoding=encoding,
        overwrite=overwrite,
    )
    print(written)
