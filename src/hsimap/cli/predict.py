"""``hsimap predict``."""

from typing import Annotated

from typer import Argument

from hsimap.cli.input_options import CubeOptions, with_option_groups
from hsimap.cli.options import Area, Device, Out, Overwrite, Quiet, Threads, Tile
from hsimap.cli.output import progress_bars, save_and_show


@with_option_groups
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A model.hsimap file, or the folder that holds one.")],
    cubes: Annotated[list[str], Argument(metavar="CUBE...", help="One cube, or several for a subfolder each.")],
    out: Out,
    area: Area = None,
    device: Device = "auto",
    threads: Threads = None,
    tile: Tile = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    *,
    cube_options: CubeOptions,
) -> None:
    """Map scenes with a saved model."""
    from hsimap.workflows import predict as workflow

    folders = workflow.plan_folders(model, cubes, out, overwrite, cube_options.open)
    for path, folder in zip(cubes, folders, strict=True):
        cube = cube_options.open(path)
        with progress_bars(quiet) as progress:
            result = workflow.predict(
                model, cube, area=area, device=device, threads=threads, tile=tile, progress=progress
            )
        save_and_show(result, folder, overwrite, quiet)
