"""``hsimap predict``."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from hsimap.cli.input_options import CubeOptions, with_option_groups
from hsimap.cli.options import (
    Area,
    Colours,
    Device,
    Merges,
    MinArea,
    Out,
    Overwrite,
    Probabilities,
    Quiet,
    Rgb,
    Threads,
    Tile,
    Title,
    ZoneField,
    Zones,
)
from hsimap.cli.output import command_line, progress_bars, save_and_show, show_notes
from hsimap.core.messages import words_for
from hsimap.core.notes import Note, one_of_each_kind

if TYPE_CHECKING:
    from hsimap.results.result import Result
    from hsimap.workflows.batch import Outcome


@with_option_groups
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A model.hsimap file, or the folder that holds one.")],
    cubes: Annotated[
        list[str],
        Argument(
            metavar="CUBE...",
            help="The cubes to map. With several, each gets a subfolder of --out. One pattern in quotes gives "
            "one map of all that it matches.",
        ),
    ],
    out: Out,
    gain: Annotated[
        float | None,
        Option(
            metavar="FACTOR",
            help="How much brighter the cubes are than the model's scene. 1 turns the correction off.",
            show_default="estimated",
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
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers map the tiles.")
    ] = None,
    device: Device = "auto",
    threads: Threads = None,
    tile: Tile = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    *,
    cube_options: CubeOptions,
) -> None:
    """Map other cubes with a model that classify saved.

    The cubes must cover the model's bands. Their maps have no accuracy figure until you measure one with `hsimap
    sample` and `hsimap assess`.

    \b
    Example:
      hsimap predict result next-line.hdr --out next-line
    """
    from hsimap.model.file import model_file
    from hsimap.report.text import novel_share
    from hsimap.results.store import check_result_folder
    from hsimap.workflows.batch import predict_all
    from hsimap.workflows.predict import predict as predict_one

    if len(cubes) == 1:
        inputs = model_file(model), *cubes, area, zones, *cube_options.files
        check_result_folder(out, overwrite, inputs, zones=bool(zones), probabilities=probabilities)
        with progress_bars(quiet) as progress:
            cube = cube_options.open_all(cubes[0], None, threads)
            result = predict_one(
                model,
                cube,
                gain=gain,
                area=area,
                merge=merges or None,
                min_area=min_area,
                probabilities=probabilities,
                zones=zones,
                zone_field=zone_field,
                colours=colours,
                rgb=rgb,
                title=title,
                scheduler=scheduler,
                device=device,
                threads=threads,
                tile=tile,
                progress=progress,
            )
        save_and_show(result, out, overwrite, threads, quiet)
        return

    notes_by_cube: dict[str, tuple[Note, ...]] = {}

    def show(outcome: "Outcome", result: "Result | None") -> None:
        if outcome.state == "failed":
            print(f"Error: {outcome.cube} is not mapped.", words_for(outcome.message, "terminal"), file=sys.stderr)
            return
        if result:
            notes_by_cube[result.provenance.inputs.subject] = result.notes
        novel = f", {novel_share(result):.0%} novel" if result and result.classifier.novelty else ""
        print(f"{outcome.folder / 'map.tif'}: {outcome.state}{novel}", flush=True)

    with progress_bars(quiet) as progress:
        outcomes = predict_all(
            model,
            cubes,
            out,
            gain=gain,
            area=area,
            merge=merges or None,
            min_area=min_area,
            probabilities=probabilities,
            zones=zones,
            zone_field=zone_field,
            colours=colours,
            rgb=rgb,
            title=title,
            scheduler=scheduler,
            overwrite=overwrite,
            device=device,
            threads=threads,
            tile=tile,
            progress=progress,
            on_outcome=show,
            command=command_line(),
            **cube_options.keywords,
        )
    show_notes(one_of_each_kind(notes_by_cube), quiet)
    states = Counter(outcome.state for outcome in outcomes)
    print(f"Of {len(outcomes):,} cubes: " + ", ".join(f"{count:,} {state}" for state, count in states.items()) + ".")
    if states["failed"]:
        raise Exit(2)
