"""The ``hsimap`` command. Each subcommand imports its work only when run, so that help is instant."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from hsimap.cli.app import app as labelling_app
from hsimap.cli.assess import assess
from hsimap.cli.change import change
from hsimap.cli.classify import classify
from hsimap.cli.compare import compare, tabulate
from hsimap.cli.demo import demo
from hsimap.cli.export import export
from hsimap.cli.input_options import CommandWithFlightLines
from hsimap.cli.inspect import inspect
from hsimap.cli.options import GroupedHelpCommand
from hsimap.cli.output import TerminalWords
from hsimap.cli.predict import predict
from hsimap.cli.reduce import reduce
from hsimap.cli.reproduce import reproduce
from hsimap.cli.sample import sample
from hsimap.cli.suggest import suggest
from hsimap.core.errors import message_for

# For glibc's mallopt. It would keep freed memory for each thread, and yet fetch fresh pages for each strip.
_ALLOCATOR_SETTINGS = {"M_ARENA_MAX": (-8, 2), "M_MMAP_THRESHOLD": (-3, 32 << 20), "M_TRIM_THRESHOLD": (-1, 64 << 20)}

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMANDS = (
    *(demo, labelling_app, inspect, classify, suggest, sample, assess, export),
    *(predict, change, reduce, compare, tabulate, reproduce),
)
for command in _COMMANDS:
    app.command(
        cls=CommandWithFlightLines if command in (labelling_app, inspect, classify, compare) else GroupedHelpCommand,
        short_help=(command.__doc__ or "").partition("\n")[0],  # in full, where Typer would cut it off
    )(command)


def _show_version(asked: bool) -> None:
    if asked:
        print("hsimap", version("hsimap"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """Turn a hyperspectral image and a few labels into a land-cover map whose accuracy you can defend.

    \b
    The usual order of the job:
      1. inspect   check that the cube and the labels are read as you expect
      2. classify  make a first map from a few labels
      3. sample    draw random points on it, and fill in their true classes
      4. classify  again with --sample: a far better map, with measured accuracy and areas
      5. export    write polygons, or a page to print

    `hsimap app` does the job in your browser, and `hsimap demo` needs no data of yours. Add --help to a command for
    its options and an example.
    """


def main() -> None:
    # At Python's own threshold, looking for cycles takes a fifth of the time to load the libraries.
    is_server = sys.argv[1:2] == ["app"]  # which makes garbage for hours
    gc.set_threshold(50_000 if is_server else 500_000)
    atexit.register(gc.freeze)  # nor need it look for any on the way out
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # we hold it to one anyway, and its others would spin while they wait
    if platform.libc_ver()[0] == "glibc":
        for setting in _ALLOCATOR_SETTINGS.values():
            ctypes.CDLL(None).mallopt(*setting)
    # Leave by an exception, as on Ctrl-C, so that unfinished files are cleared away.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for class names that it lacks
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # without a writable home it works, but complains
    if logging.lastResort:  # the handler of all warnings, since the command configures no other
        logging.lastResort.setFormatter(TerminalWords())
    try:
        app(prog_name="hsimap")
    except Exception as error:
        message = message_for(error)
        if message is None:  # a fault in the code, whose traceback is wanted
            raise
        print("Error:", message.words_for("terminal"), file=sys.stderr)
        sys.exit(2)
