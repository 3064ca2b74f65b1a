"""``hsimap export``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hsimap.cli.options import Overwrite, Title


def export(
    result: Annotated[
        str, Argument(metavar="RESULT", help="The folder that classify, predict or assess wrote, or any class raster.")
    ],
    out: Annotated[
        Path, Option(metavar="FILE", help="Polygons as .gpkg, .geojson or .shp, or an A4 map as .pdf or .png.")
    ],
    title: Title = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a map as polygons, or as a page to print.

    The ending of --out says which. The page has the legend, the scale and the accuracy.

    \b
    Example:
      hsimap export result --out cover.pdf --title "Land cover, 2022"
    """
    from hsimap.workflows.exporting import export as workflow

    print(workflow.export(result, out, title=title, overwrite=overwrite))
