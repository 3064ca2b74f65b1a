"""The command ``hsimap inspect``, which prints how a cube and its labels are read, and can draw them."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hsimap.cli.input_options import CubeOptions, LabelOptions, with_option_groups
from hsimap.cli.options import LABELS_HELP, CubePath, Json, MoreCubes, Overwrite, Rgb, Threads
from hsimap.cli.output import progress_bars


@with_option_groups
def inspect(
    cube: CubePath,
    labels: Annotated[str | None, Argument(metavar="[LABELS]", help=LABELS_HELP)] = None,
    cubes: MoreCubes = None,
    as_json: Json = False,
    out: Annotated[
        Path | None,
        Option(metavar="FILE.png", help="Save a picture of the image with the labels on it, and of the class spectra."),
    ] = None,
    rgb: Rgb = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
    quiet: Annotated[bool, Option("--quiet", help="Show no progress.")] = False,
    *,
    label_options: LabelOptions,
    cube_options: CubeOptions,
) -> None:
    """Check how a cube and its labels are read, before you classify.

    It lists the bands, the georeference and the classes, and says what was assumed and what looks wrong.

    \b
    Example:
      hsimap inspect scene.hdr fields.gpkg --field crop --out look.png
    """
    from hsimap.workflows.inspection import inspect as workflow
    from hsimap.workflows.inspection.text import inspection_json, inspection_text

    if out:  # a picture that cannot be written is refused before the cube is read
        inputs = cube, *(cubes or []), *cube_options.files, labels, *label_options.files
        workflow.picture_output(out, inputs).check(overwrite)
    image = cube_options.open_all(cube, cubes, threads)
    with progress_bars(quiet) as progress:
        opened_labels = label_options.open(labels, image) if labels else None
        inspection = workflow.inspect(image, opened_labels, rgb=rgb, threads=threads, progress=progress)
    picture = inspection.save_picture(out, overwrite=overwrite) if out else None
    print(inspection_json(inspection, "terminal") if as_json else inspection_text(inspection, "terminal"))
    if picture:
        print(f"\nPicture: {picture}", file=sys.stderr if as_json else sys.stdout)
