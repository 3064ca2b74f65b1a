"""``hsimap sample``."""

from typing import Annotated

from typer import Option

from hsimap.cli.options import Area, LayerOut, MapPath, Overwrite, Quiet, Seed, ZoneField
from hsimap.cli.output import show_notes


def _percentage(text: str) -> float:
    return float(text.strip(" ±%"))


def sample(
    class_map: MapPath,
    out: LayerOut,
    count: Annotated[
        int | None, Option(metavar="N", help="How many points in all. 30 or more for each class is best.")
    ] = None,
    margin: Annotated[
        float | None,
        Option(
            parser=_percentage,
            metavar="PERCENT",
            help="In place of --count, enough points to give the overall accuracy to within this many percentage "
            "points.",
        ),
    ] = None,
    zones: Annotated[
        str | None,
        Option(metavar="FILE", help="Polygons, such as districts. Take enough points to give each one's areas."),
    ] = None,
    zone_field: ZoneField = None,
    extend: Annotated[
        str | None,
        Option(
            metavar="FILE.gpkg",
            help="A sample to add points to. Its answers stay, and --count is the new total. --out may be this file.",
        ),
    ] = None,
    area: Area = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Draw random points on a map, to measure its accuracy and areas.

    The sample is stratified by mapped class. Fill in each point's true class in a GIS, then run `hsimap assess`. Give
    either --count or --margin. --zones may raise that number, or set it alone.

    \b
    Example:
      hsimap sample result --count 300 --out sample.gpkg
    """
    from hsimap.areas import sample as workflow
    from hsimap.io.outputs.point_layer import is_same_file, layer_output

    if extend is None or not is_same_file(extend, out):
        layer_output(out).check(overwrite)
    drawn = workflow.sample(
        class_map, count, margin=margin, zones=zones, zone_field=zone_field, extend=extend, area=area, seed=seed
    )
    path = drawn.save(out, overwrite=overwrite)
    show_notes(drawn.notes, quiet)
    print(drawn)
    of_them_new = f", {drawn.added:,} of them new" if extend else ""
    print(f"\n{len(drawn.positions):,} points{of_them_new}: {path}")
    if drawn.date_classes:
        print("Look at both dates. Fill in the column 'reference' with each point's class, or its transition.")
        print(f"Then measure the map: hsimap assess {class_map} {path}")
        return
    print("Fill in the column 'reference' with each point's true class.")
    print(f"Then repeat `hsimap classify` with --sample {path}, for a better map and its measured accuracy.")
    print(f"Or, to measure the map as it is: hsimap assess {class_map} {path}")
