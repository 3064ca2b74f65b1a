"""``hsimap app``."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hsimap.cli.input_options import CubeOptions, LabelOptions, with_option_groups
from hsimap.cli.options import (
    LABELS_HELP,
    Area,
    CubePath,
    Merges,
    MinArea,
    MoreCubes,
    Quiet,
    Rgb,
    Seed,
    Threads,
    Title,
    ZoneField,
    Zones,
)
from hsimap.cli.output import show_notes
from hsimap.core.errors import InputError


@with_option_groups
def app(
    cube: CubePath,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the labels and the map. It is resumed.")],
    labels: Annotated[str | None, Argument(metavar="[LABELS]", help=f"{LABELS_HELP} It is never changed.")] = None,
    cubes: MoreCubes = None,
    basemap: Annotated[str | None, Option(metavar="FILE", help="A sharper image of your own to label from.")] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port; any free one by default.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    area: Area = None,
    merges: Merges = None,
    min_area: MinArea = None,
    zones: Zones = None,
    zone_field: ZoneField = None,
    rgb: Rgb = None,
    title: Title = None,
    seed: Seed = 0,
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    label_options: LabelOptions,
    cube_options: CubeOptions,
) -> None:
    """Draw labels in your browser, watch the map follow, then measure and finish it.

    It needs the extra "app". The page is served to your own computer only, and the same command resumes. The
    options for the map can also be set on the page, and the folder remembers them.

    \b
    Example:
      hsimap app scene.hdr --out result
    """
    import threading
    import webbrowser

    from hsimap.app.server import Server, listen
    from hsimap.app.session import Session
    from hsimap.app.settings import StartOptions
    from hsimap.app.storage.label_file import LABELS_FILE
    from hsimap.io.coordinate_systems import quiet_gdal

    if not labels and label_options != LabelOptions(data=label_options.data):
        raise InputError("The options for labels need LABELS. Give that file after the cube, or leave them out.")
    # Rasterio silences its own warning in a way that fails when two threads do it at once.
    with listen(port) as listener, quiet_gdal():
        image = cube_options.open_all(cube, cubes, threads)
        given = label_options.open(labels, image) if labels else None
        options: dict[str, object] = {"cube": cubes, **asdict(cube_options)}
        if labels and given is not None and given.library:  # its spectra are not copied to the saved labels
            sources = [labels, *(label_options.labels_files or [])]
            libraries = [source for source in sources if Path(source).name in given.library.name]
            options |= {"labels": libraries, "field": label_options.field}
        start_options = StartOptions(
            seed=seed,
            threads=threads,
            command=_classify_command(cube, out / LABELS_FILE, options | {"rgb": rgb, "seed": seed or None}),
            rgb=rgb,
            title=title,
            min_area=min_area,
            merge=merges,
            area=area,
            zones=zones,
            zone_field=zone_field,
        )
        with Session(image, out, given, basemap, start_options) as session:
            server = Server(session, listener)
            show_notes(session.notes, quiet)
            print(f"Open {server.guard.address}", flush=True)
            print(f"Every edit is saved in {session.workspace.labels_path}. Stop with Ctrl-C.", flush=True)
            if not no_browser:  # in a thread, since some browsers return only when they are closed
                threading.Thread(target=webbrowser.open, args=[server.guard.ticket_address], daemon=True).start()
            with suppress(KeyboardInterrupt):
                server.run()


def _classify_command(cube: str, labels: Path, options: dict[str, object]) -> tuple[str, ...]:
    """Return the words of the command that maps the saved labels, without the options that the page can set.

    The keys of ``options`` are Python names. An option at its default is left out, and one with a list is repeated.
    """
    words = ["hsimap", "classify", cube, str(labels)]
    for name, given in options.items():
        default = getattr(CubeOptions, name, None)
        if given is None or given == default:
            continue
        flag = "--" + name.replace("_", "-")
        values = given if isinstance(given, list) else [given]
        for value in values:
            words += [flag, str(value)]
    return tuple(words)
