"""``hsimap classify``."""

from typing import Annotated

from typer import Argument, Option

from hsimap.cli.options import (
    REDUCERS,
    CubePath,
    Device,
    Out,
    Overwrite,
    Quiet,
    Seed,
    Settings,
    Threads,
    Tile,
    parse_settings,
)
from hsimap.cli.output import progress_bars, show_result


def classify(
    cube: CubePath,
    labels: Annotated[str, Argument(metavar="LABELS", help="Points or polygons, or a raster with 0 for unlabelled.")],
    out: Out,
    field: Annotated[str | None, Option(metavar="COLUMN", help="The column that holds the class.")] = None,
    method: Annotated[
        str,
        Option(metavar="NAME", help="context, sdln, sdln-lite, ssrn, dbda, presnet, mdgcn, svm, forest or position."),
    ] = "context",
    reduce: Annotated[
        str | None,
        Option(metavar="NAME[:DIMS]", help=f"Classify features, 20 by default, in place of the bands: {REDUCERS}."),
    ] = None,
    settings: Settings = None,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Independent labels to assess on, in place of cross-validation.")
    ] = None,
    more_labels: Annotated[
        list[str] | None, Option("--labels", metavar="FILE", help="More training labels. May be repeated.")
    ] = None,
    group_field: Annotated[
        str | None, Option(metavar="COLUMN", help="A column, such as a plot, whose features are held out together.")
    ] = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="The layer of LABELS, if it has several.")] = None,
    seed: Seed = 0,
    device: Device = "auto",
    threads: Threads = None,
    tile: Tile = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Fit a classifier, assess it, map the scene and write a report."""
    from hsimap.io.cubes import open_cube
    from hsimap.io.folder import checkpoint_folder
    from hsimap.io.labels import join_labels, open_labels
    from hsimap.workflows import classify as workflow
    from hsimap.workflows.result import check_output

    check_output(out, overwrite)
    image = open_cube(cube)
    files = [open_labels(labels, image, field, group_field=group_field, layer=layer)]
    files += [open_labels(path, image, field, group_field=group_field) for path in more_labels or []]
    with progress_bars(quiet) as progress:
        result = workflow.classify(
            image,
            join_labels(files),
            method,
            settings=parse_settings(settings),
            reduce=reduce,
            field=field,
            test=test,
            seed=seed,
            device=device,
            checkpoints=checkpoint_folder(out),
            threads=threads,
            tile=tile,
            progress=progress,
        )
    show_result(result, result.save(out, overwrite=overwrite), quiet)
