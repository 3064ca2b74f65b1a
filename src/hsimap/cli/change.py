"""``hsimap change``."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from hsimap.cli.input_options import CubeOptions, LabelOptions, with_option_groups
from hsimap.cli.options import (
    Area,
    Colours,
    Device,
    MinArea,
    Out,
    Overwrite,
    Quiet,
    Rgb,
    Seed,
    Settings,
    Threads,
    Tile,
    Title,
    ZoneField,
    Zones,
    parse_settings,
)
from hsimap.cli.output import progress_bars, save_and_show


@with_option_groups
def change(
    earlier: Annotated[str, Argument(metavar="EARLIER", help="The image of the earlier date, as for classify.")],
    later: Annotated[
        str, Argument(metavar="LATER", help="The image of the later date. It may have other bands and another grid.")
    ],
    labels: Annotated[str, Argument(metavar="LABELS", help="The training labels, which describe the earlier date.")],
    out: Out,
    later_labels: Annotated[
        str | None, Option(metavar="FILE", help="Labels for the later date alone, such as those of a new class.")
    ] = None,
    transitions: Annotated[
        int,
        Option(
            min=0,
            metavar="N",
            help="Give the N largest transitions a class each, and pool the others by their earlier class. With 0, "
            "all that a class lost is one class.",
        ),
    ] = 40,
    later_mask: Annotated[str | None, Option(metavar="FILE", help="In place of --mask, for LATER.")] = None,
    later_drop_bands: Annotated[
        list[str] | None, Option(metavar="LIST", help="In place of --drop-bands, for LATER.")
    ] = None,
    aligned: Annotated[
        bool, Option("--aligned", help="The images are known to line up, so do not check them for a shift.")
    ] = False,
    method: Annotated[str, Option(metavar="NAME", help="The classifier of both dates, as for classify.")] = "context",
    settings: Settings = None,
    area: Area = None,
    min_area: MinArea = None,
    zones: Zones = None,
    zone_field: ZoneField = None,
    colours: Colours = None,
    rgb: Rgb = None,
    title: Title = None,
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = None,
    tile: Tile = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    *,
    label_options: LabelOptions,
    cube_options: CubeOptions,
) -> None:
    """Map what changed between two dates, and from which class to which.

    The folder --out gets map.tif with the unchanged classes and the transitions, the map of each date, the magnitude
    of change, transitions.csv and report.html. To measure it, go on with `hsimap sample` and `hsimap assess`. The
    options for reading the cube hold for both images.

    \b
    Example:
      hsimap change 2019.tif 2024.tif cover.gpkg --field cover --out changes
    """
    from hsimap.io.mosaics import as_one_image
    from hsimap.results.store import TRANSITIONS_FILE, check_result_folder
    from hsimap.workflows.change_detection import change as workflow
    from hsimap.workflows.change_detection.registration import on_earlier_grid

    later_options = replace(
        cube_options, mask=later_mask or cube_options.mask, drop_bands=later_drop_bands or cube_options.drop_bands
    )
    inputs = earlier, later, *cube_options.files, later_mask, labels, later_labels, *label_options.files, area, zones
    check_result_folder(out, overwrite, inputs, zones=bool(zones), change=True)
    earlier_image = as_one_image(cube_options.open_all(earlier, None, threads))
    later_image = on_earlier_grid(as_one_image(later_options.open_all(later, None, threads)), earlier_image)
    with progress_bars(quiet) as progress:
        result = workflow.change(
            earlier_image,
            later_image,
            label_options.open(labels, earlier_image),
            method,
            later_labels=label_options.open_test(later_labels, later_image, labels) if later_labels else None,
            transitions=transitions,
            settings=parse_settings(settings),
            area=area,
            min_area=min_area,
            zones=zones,
            zone_field=zone_field,
            colours=colours,
            rgb=rgb,
            title=title,
            aligned=aligned,
            seed=seed,
            device=device,
            threads=threads,
            tile=tile,
            progress=progress,
        )
    save_and_show(result, out, overwrite, threads, quiet)
    print(f"Table:  {out / TRANSITIONS_FILE}")
