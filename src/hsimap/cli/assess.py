"""``hsimap assess``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hsimap.cli.options import Area, Crs, Encoding, Json, MapPath, Overwrite, Quiet, ZoneField, Zones
from hsimap.cli.output import show_notes


def assess(
    class_map: MapPath,
    reference: Annotated[str, Argument(metavar="REFERENCE", help="A filled-in sample, or other labels.")],
    field: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that holds the true class; 'reference' by default.")
    ] = None,
    stratified: Annotated[
        bool,
        Option(
            "--stratified",
            help="Take REFERENCE as a stratified random sample. Only for points that another tool drew at random "
            "within the mapped classes.",
        ),
    ] = False,
    area: Area = None,
    merge: Annotated[
        list[str] | None,
        Option(
            metavar="A,B=NAME", help="Count A and B as one class, NAME, on the map and in REFERENCE. May be repeated."
        ),
    ] = None,
    zones: Zones = None,
    zone_field: ZoneField = None,
    as_json: Json = False,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="A folder for the tables, and for the map and its report with the measured figures."
        ),
    ] = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="The layer of REFERENCE, if it has several.")] = None,
    crs: Crs = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Measure a map's accuracy and class areas from a sample.

    Areas are corrected for the map's errors, and come with 95% intervals. Labels that are not a random sample give only
    the accuracy on those labels.

    \b
    Example:
      hsimap assess result sample.gpkg --out areas
    """
    from hsimap.areas import assess as workflow
    from hsimap.results.store import assessment_json, check_assessment_folder

    if out:
        check_assessment_folder(out, overwrite)
    found = workflow.assess(
        class_map,
        reference,
        field=field,
        stratified=stratified,
        area=area,
        merge=merge,
        zones=zones,
        zone_field=zone_field,
        layer=layer,
        crs=crs,
        encoding=encoding,
    )
    written = workflow.write_assessment(found, out.expanduser(), overwrite, "terminal") if out else []
    show_notes(found.notes, quiet)
    print(assessment_json(found, "terminal") if as_json else found)
    if out and not as_json:
        print()
        labels = {"areas.csv": "Table", "zones.csv": "Zones", "report.html": "Report", "review.html": "Review"}
        for name, label in labels.items():
            if name in written:
                print(f"{label}: {out.expanduser() / name}")
