"""``hsimap classify``."""

from typing import Annotated

from typer import Argument, Option

from hsimap.cli.input_options import CubeOptions, LabelOptions, with_option_groups
from hsimap.cli.options import (
    LABELS_HELP,
    REDUCERS,
    Area,
    Colours,
    CubePath,
    Device,
    Merges,
    MinArea,
    MoreCubes,
    Out,
    Overwrite,
    Probabilities,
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
from hsimap.core import messages
from hsimap.core.errors import InputError


@with_option_groups
def classify(
    cube: CubePath,
    labels: Annotated[str, Argument(metavar="LABELS", help=LABELS_HELP)],
    out: Out,
    cubes: MoreCubes = None,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="The classifier: context (each spectrum with its surroundings), svm, forest, a neural network "
            "(sdln, sdln-lite, ssrn, dbda, presnet, mdgcn), or position (the nearest-label baseline).",
        ),
    ] = "context",
    reduce: Annotated[
        str | None,
        Option(
            metavar="NAME[:DIMS]", help=f"First reduce the bands to DIMS features, 20 by default. NAME is {REDUCERS}."
        ),
    ] = None,
    settings: Settings = None,
    samples: Annotated[
        list[str] | None,
        Option(
            "--sample",
            metavar="FILE",
            help="A filled-in sample from `hsimap sample`. Its answers train the map, and still measure its accuracy "
            "and its areas.",
        ),
    ] = None,
    test: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Independent labels to test the map on. Without them, its accuracy is estimated from the training "
            "labels.",
        ),
    ] = None,
    area: Area = None,
    merges: Merges = None,
    min_area: MinArea = None,
    probabilities: Probabilities = False,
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
    """Make a map and an accuracy report from a cube and labels.

    The folder --out gets map.tif, the confidence of each pixel, report.html, and a model that `hsimap predict` can
    apply to other cubes. For the best map, draw random points on a first one with `hsimap sample`, fill them in, and
    classify again with --sample.

    \b
    Example:
      hsimap classify scene.hdr fields.gpkg --field crop --out result
    """
    from hsimap.cli.first_run import compile_ahead

    if method == "context":
        compile_ahead(threads)

    from hsimap.io.outputs.staging import checkpoint_folder
    from hsimap.results.store import check_result_folder
    from hsimap.workflows import classify as workflow

    if samples and len(samples) > 1:
        raise InputError(
            "Give one {sample}. To add points to it, run {command} with {extend}.",
            sample=messages.Option("sample"),
            command=messages.Command("sample"),
            extend=messages.Option("extend"),
        )
    sample = samples[0] if samples else None
    inputs = cube, *(cubes or []), *cube_options.files, labels, *label_options.files, sample, test, area, zones
    check_result_folder(out, overwrite, inputs, zones=bool(zones), probabilities=probabilities)
    image = cube_options.open_all(cube, cubes, threads)
    with progress_bars(quiet) as progress:
        result = workflow.classify(
            image,
            label_options.open(labels, image),
            method,
            settings=parse_settings(settings),
            reduce=reduce,
            sample=label_options.open_sample(sample, image, labels) if sample else None,
            test=label_options.open_test(test, image, labels) if test else None,
            area=area,
            merge=merges or None,
            min_area=min_area,
            probabilities=probabilities,
            zones=zones,
            zone_field=zone_field,
            colours=colours,
            rgb=rgb,
            title=title,
            seed=seed,
            device=device,
            checkpoints=checkpoint_folder(out),
            threads=threads,
            tile=tile,
            progress=progress,
        )
    save_and_show(result, out, overwrite, threads, quiet)
