"""The command ``hsimap reduce``, which parses its options, calls `hsimap.reduce` and saves the features."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hsimap.cli.input_options import CubeOptions, with_option_groups
from hsimap.cli.options import REDUCERS, CubePath, Overwrite, Quiet, Seed, Settings, Threads, Tile, parse_settings
from hsimap.cli.output import progress_bars, show_notes


@with_option_groups
def reduce(
    cube: CubePath,
    out: Annotated[Path, Option(metavar="FILE.tif", help="The GeoTIFF to write. A picture goes beside it.")],
    method: Annotated[str, Option(metavar="NAME", help=f"The reducer: {REDUCERS}.")] = "glms-spatial",
    dims: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="How many features; by default 20, or as many as there are bands if that is fewer."
        ),
    ] = None,
    settings: Settings = None,
    seed: Seed = 0,
    threads: Threads = None,
    tile: Tile = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    *,
    cube_options: CubeOptions,
) -> None:
    """Reduce a cube to a few features, such as GLMS, MNF or PCA.

    It needs no labels. To classify such features, use `hsimap classify --reduce` on the cube itself.

    \b
    Example:
      hsimap reduce scene.hdr --method mnf --dims 10 --out features.tif
    """
    from hsimap.workflows import reduce as workflow

    workflow.features_output(out, [cube, *cube_options.files]).check(overwrite)  # before the work, which may be long
    with progress_bars(quiet) as progress:
        features = workflow.reduce(
            cube_options.open(cube),
            method,
            dims,
            settings=parse_settings(settings),
            seed=seed,
            threads=threads,
            progress=progress,
        )
        raster, picture = features.save(out, overwrite=overwrite, threads=threads, tile=tile, progress=progress)
    show_notes(features.notes, quiet)
    assert features.fitted_positions is not None
    print(
        f"{len(features.source.bands)} bands reduced to {len(features.bands)} by {features.reduction.name}, "
        f"fitted on {len(features.fitted_positions):,} pixels drawn with seed {seed}.",
        f"Features: {raster}",
        f"Picture:  {picture}",
        sep="\n",
    )
