"""``hsimap suggest``."""

from typing import Annotated

from typer import Argument, Option

from hsimap.cli.input_options import CubeOptions, with_option_groups
from hsimap.cli.options import LayerOut, MoreCubes, Overwrite, Quiet, Seed, Threads
from hsimap.cli.output import show_notes
from hsimap.core.errors import InputError
from hsimap.core.messages import File, counted


@with_option_groups
def suggest(
    source: Annotated[
        str, Argument(metavar="CUBE|DIR", help="A cube that has no labels yet, or the folder that classify wrote.")
    ],
    out: LayerOut,
    count: Annotated[int, Option(metavar="N", help="How many points.")] = 20,
    cubes: MoreCubes = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    *,
    cube_options: CubeOptions,
) -> None:
    """Suggest points to label, for a first map or a better one.

    Given a cube, it spreads the points over its kinds of ground. Given a result, it puts them where new labels would
    help most. Fill in their classes in a GIS.

    \b
    Example:
      hsimap suggest result --count 20 --out more.gpkg
    """
    from hsimap.io.outputs.point_layer import layer_output
    from hsimap.workflows import suggest as workflow

    layer_output(out).check(overwrite)
    has_map = workflow.is_saved_result(source)
    if has_map and (cubes or cube_options != CubeOptions()):
        raise InputError(
            "{folder} is a result, so the options for reading a cube do not apply. Leave them out.", folder=File(source)
        )
    opened = source if has_map else cube_options.open_all(source, cubes, threads)
    found = workflow.suggest(opened, count, seed=seed, threads=threads)
    path = found.save(out, overwrite=overwrite)
    show_notes(found.notes, quiet)
    print(f"{counted(len(found.positions), 'point')} to label: {path}")
    then = (
        f"repeat `hsimap classify` with --labels {path}" if has_map else f"give {path} to `hsimap classify` as LABELS"
    )
    print(f"Fill in the column '{found.field}' where you can, and {then}")
