"""The commands ``hsimap compare`` and ``hsimap tabulate``, which parse their options, call Python and print a table."""

from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hsimap.cli.input_options import CubeOptions, LabelOptions, with_option_groups
from hsimap.cli.options import CubePath, Device, MoreCubes, Overwrite, Quiet, Threads, parse_settings
from hsimap.cli.output import command_line, progress_bars, show_notes
from hsimap.core.errors import InputError
from hsimap.core.messages import words_for

_METHODS_HELP = (
    "The methods, with commas between them; context,svm,forest by default. glms:20+svm puts a reducer first, "
    "forest@trees=50 gives a setting, and package.module:factory is a method of yours."
)
_SPLIT_HELP = (
    "How to divide the labels into training and test pixels: share:P, count:N, polygons:N, blocks:N, fields:N, or the "
    "path of saved splits. By default blocks:20."
)
_SWEEP_HELP = "Repeat for several values of a setting, of dims, or of a split's size, as in share=0.01,0.05."
_BESIDE_HELP = (
    "Use the splits of an earlier comparison, and show its rows too. Give its folder, or one that comes with hsimap, "
    "such as sdln/indian-pines/table."
)


@with_option_groups
def compare(
    cube: CubePath,
    labels: Annotated[str, Argument(metavar="LABELS", help="The ground truth, or a benchmark scene's name.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the runs, tables and splits.")],
    cubes: MoreCubes = None,
    methods: Annotated[list[str] | None, Option(metavar="A,B", help=_METHODS_HELP)] = None,
    split: Annotated[str | None, Option(metavar="RULE", help=_SPLIT_HELP)] = None,
    runs: Annotated[
        int | None, Option(metavar="N", help="How many splits to run. By default 10, or all that were saved.")
    ] = None,
    sweep: Annotated[list[str] | None, Option(metavar="KEY=A,B,C", help=_SWEEP_HELP)] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting for every method that has it.")
    ] = None,
    beside: Annotated[str | None, Option(metavar="DIR", help=_BESIDE_HELP)] = None,
    test: Annotated[str | None, Option(metavar="FILE", help="Labels to test on, in place of a split.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The first run's seed; the others count up.")] = None,
    device: Device = "auto",
    threads: Threads = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    *,
    label_options: LabelOptions,
    cube_options: CubeOptions,
) -> None:
    """Compare methods on the same training and test splits.

    It writes tables, curves and maps. Run it again with the same --out to resume, or to add a method.
    `hsimap tabulate` then makes a table to your taste.

    \b
    Example:
      hsimap compare indian-pines indian-pines --methods context,svm --out table
    """
    from hsimap.comparison import compare as workflow
    from hsimap.comparison.report.remarks import remarks
    from hsimap.comparison.report.tables import printed_text

    with progress_bars(quiet) as progress:
        image = cube_options.open_all(cube, cubes, threads)
        comparison = workflow.compare(
            image,
            label_options.open(labels, image),
            ",".join(methods) if methods else workflow.DEFAULT_METHODS,
            split=split,
            runs=runs,
            sweep=parse_settings(sweep) if sweep else None,
            settings=parse_settings(settings),
            beside=beside,
            test=label_options.open_test(test, image, labels) if test else None,
            out=out,
            overwrite=overwrite,
            seed=seed,
            device=device,
            threads=threads,
            progress=progress,
            command=command_line(),
        )
    show_notes(remarks(comparison), quiet)
    print(words_for(printed_text(comparison), "terminal"), end="\n\n")
    print(f"Results: {out / 'results.csv'}")
    print(f"Report:  {out / 'report.html'}")
    if comparison.failures:
        raise Exit(1)


class Format(StrEnum):
    latex = "latex"
    markdown = "markdown"
    text = "text"


_KIND_HELP = "methods or classes. Of a sweep also sweep, with a column for each value, or best."
_COLUMNS_HELP = (
    "Any of runs, overall, average, kappa, fit, reducer, map, parameters, halo, within-halo, difference and p. By "
    "default the first four, and the test."
)


def tabulate(
    comparison: Annotated[
        str, Argument(metavar="COMPARISON", help="The folder that compare wrote, or the name of a shipped comparison.")
    ],
    kind: Annotated[str | None, Option("--kind", metavar="KIND", help=_KIND_HELP)] = None,
    against: Annotated[
        str | None, Option(metavar="METHOD", help="Test every other method against this one, with Holm's correction.")
    ] = None,
    columns: Annotated[list[str] | None, Option(metavar="A,B", help=_COLUMNS_HELP)] = None,
    methods: Annotated[list[str] | None, Option(metavar="A,B", help="The methods to show, in order.")] = None,
    names: Annotated[
        list[str] | None, Option("--name", metavar="METHOD=NAME", help="What to call a method. May be repeated.")
    ] = None,
    value: Annotated[str | None, Option("--value", metavar="VALUE", help="Show only this value of a sweep.")] = None,
    caption: Annotated[str | None, Option(metavar="TEXT", help="The caption, as plain text.")] = None,
    label: Annotated[str | None, Option(metavar="KEY", help="The key by which LaTeX refers to the table.")] = None,
    format_: Annotated[
        Format, Option("--format", metavar="FORMAT", case_sensitive=False, help="latex, markdown or text.")
    ] = Format.latex,
) -> None:
    """Print a comparison's table for a paper.

    It has the methods' proper names, the best figures in bold, and any paired test. Nothing is run again.

    \b
    Example:
      hsimap tabulate sdln/indian-pines/table --against sdln --columns overall,kappa
    """
    from hsimap.comparison import tabulate as workflow
    from hsimap.comparison.result import open_comparison

    compared = open_comparison(comparison)
    table = workflow.tabulate(
        compared,
        kind,
        against=against,
        columns=columns or None,
        methods=methods or None,
        names=dict(_method_and_name(text, compared.method_named) for text in names or ()),
        value=value,
        caption=caption,
        label=label,
    )
    texts = {Format.latex: table.latex, Format.markdown: table.markdown, Format.text: table.__repr__}
    print(texts[format_]().rstrip())


def _method_and_name(text: str, method_named: Callable[[str], str]) -> tuple[str, str]:
    """Divide ``METHOD=NAME`` after the longest part that is a method, since both may hold the sign ``=`` themselves."""
    parts = text.split("=")
    if len(parts) < 2 or not parts[0].strip() or not parts[-1].strip():
        raise InputError(f"--name takes a method and what to call it, as in forest=RF, and not '{text}'.")
    for count in range(len(parts) - 1, 1, -1):
        with suppress(InputError):
            return method_named("=".join(parts[:count])), "=".join(parts[count:]).strip()
    return method_named(parts[0]), "=".join(parts[1:]).strip()
