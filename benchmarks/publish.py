"""Ship the comparisons in some folders of `hsimap reproduce`, and rewrite the results page from all that ship.

In docs/results.md, what lies between `<!-- NAME KIND -->` and `<!-- end -->` is made here.
"""

import argparse
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import hsimap
from hsimap.comparison.files import COMPARISON_FILE, write_comparison
from hsimap.comparison.names import title_in_a_paper
from hsimap.comparison.papers import study_of
from hsimap.comparison.papers.reproduction import Reproduction
from hsimap.comparison.report.charts import curve_svg, maps_png
from hsimap.comparison.report.formats import markdown_rows
from hsimap.comparison.result import PUBLISHED, shipped

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
# Only these parts are about time, and need a machine that does nothing else. Others ship without their times.
TIMED = ("timing", "patch-size", "sdln-40-epochs")


def ship(compared: hsimap.Comparison, name: str) -> None:
    untimed = {} if name.endswith(TIMED) else dict.fromkeys(("fit_seconds", "predict_seconds", "reduce_seconds"))
    runs = tuple(replace(run, **untimed) for run in compared.runs)
    shutil.rmtree(PUBLISHED / name, ignore_errors=True)
    (PUBLISHED / name).mkdir(parents=True)
    write_comparison(PUBLISHED / name, replace(compared, runs=runs, truth=None))  # the labels are not ours to ship


def block(name: str, kind: str) -> str:
    if kind == "claims":
        parts = {path.partition("/")[2]: hsimap.open_comparison(path) for path in shipped() if path.startswith(name)}
        return markdown_rows(Reproduction(study_of(name, "laptop"), parts).claims())
    if name not in shipped():
        return "**These runs have not been made.**"
    compared = hsimap.open_comparison(name)
    if kind in ("maps", "curve"):
        file = Path("results", f"{name.replace('/', '-')}.{'png' if kind == 'maps' else 'svg'}")
        (PAGE.parent / file).parent.mkdir(exist_ok=True)
        (PAGE.parent / file).write_bytes(maps_png(compared) if kind == "maps" else curve_svg(compared).encode())
        return f"![The {kind} of {name}]({file.as_posix()})"
    without_control = [method for method in compared.methods if method != "position"]
    accuracy = "runs,overall,average,kappa,parameters,within-halo"
    options = {
        "accuracy": {"columns": accuracy},
        "tested": {"columns": accuracy, "against": compared.methods[0]},
        "times": {"columns": "runs,fit,map", "methods": without_control},
        "reducer-times": {"columns": "runs,reducer", "methods": without_control},
        "patches": {"kind": "methods", "columns": "runs,kappa,fit,within-halo", "methods": without_control},
    }.get(kind, {"kind": kind})
    table = markdown_rows(hsimap.tabulate(compared, **options))
    return "\n\n".join([table, *origins(name, compared)]) if kind in ("accuracy", "tested") else table


def origins(name: str, compared: hsimap.Comparison) -> list[str]:
    """Say which rows were made apart from the others, and which of the experiment's rows are missing."""
    sentences = []
    for method, source in {run.method: run.source for run in compared.runs if run.source}.items():
        version = hsimap.open_comparison(source).versions["hsimap"]
        sentences.append(f"*{compared.title_of(method)}* is the run of `{source}`, by hsimap {version}.")
    paper, scene, part_name = name.split("/")
    study = study_of(paper, "laptop")
    (part,) = (part for part in study.parts_on(scene, study.experiment_names) if part.name == part_name)
    missing = [f"*{title_in_a_paper(method)}*" for method in part.methods if method not in compared.methods]
    if missing:
        sentences.append(f"**Not run:** {', '.join(missing)}.")
    return [" ".join(sentences)] if sentences else []


def rewritten(page: str, pictures: bool = True) -> str:
    def fill(found: re.Match) -> str:
        if found[2] in ("maps", "curve") and not pictures:
            return found[0]
        return f"<!-- {found[1]} {found[2]} -->\n{block(found[1], found[2])}\n\n<!-- end -->"

    return re.sub(r"<!-- (\S+) (\S+) -->\n.*?<!-- end -->", fill, page, flags=re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    for folder in parser.parse_args().folders:
        paper = json.loads((folder / "claims.json").read_bytes())["paper"]
        for file in sorted(folder.glob(f"*/*/{COMPARISON_FILE}")):
            ship(hsimap.open_comparison(file), f"{paper}/{file.parent.relative_to(folder).as_posix()}")
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
