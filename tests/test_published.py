"""The runs that ship, and the manual's page of them."""

import re
import runpy
from pathlib import Path

import pytest

import hsimap

ROOT = Path(__file__).parents[1]


def test_the_tables_of_the_results_page_are_those_of_the_shipped_runs():
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    assert runpy.run_path(ROOT / "benchmarks" / "publish.py")["rewritten"](page, pictures=False) == page


def test_a_method_beside_the_shipped_table_gets_its_splits_and_its_rivals():
    table = hsimap.compare(
        "indian-pines", "indian-pines", {"again": "context"}, beside="sdln/indian-pines/table", runs=1
    )
    assert {"ssrn", "presnet", "mdgcn", "svm", "sdln-lite"} < set(table.methods)
    assert table.difference("again", "context").mean == pytest.approx(0, abs=0.002)
    assert table.test(against="again")["sdln"].unit == "fields"
    assert "sdln-lite" not in hsimap.tabulate(table).latex()


@pytest.mark.parametrize("name", ["table-blocks", "ablation", "training-size"])
def test_a_shipped_table_is_tested_without_its_labels_and_speaks_of_no_other_table(name):
    shipped = hsimap.open_comparison(f"sdln/indian-pines/{name}")
    table = hsimap.tabulate(shipped, against="position", columns="p")
    assert shipped.truth is None
    assert shipped.label is None
    assert all(row[-1] != "–" for row in table.rows if row[0] != "Nearest label")


def test_a_benchmark_publishes_only_the_cells_that_it_measured(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setattr("pages.DOCS", tmp_path)
    from pages import Table

    (page := tmp_path / "page.md").write_text("Before\n<!-- measured as speed -->\n<!-- end -->\nAfter\n")
    whole = Table("speed", "Side", "svm", "forest", publish=True)
    whole.add(10, 1, 2)
    whole.add(20, 3, 4)
    Table("speed", "Side", "forest", "context", publish=True).add(20, 5, 6)
    Table("speed", "Side", "svm", publish=False).add(10, 7)
    table = "| Side | svm | forest | context |\n|---|---|---|---|\n| 10 | 1 | 2 |  |\n| 20 | 3 | 5 | 6 |"
    assert page.read_text() == f"Before\n<!-- measured as speed -->\n\n{table}\n\n<!-- end -->\nAfter\n"


def test_each_table_of_a_benchmark_has_one_place_in_the_manual():
    scripts = "".join(path.read_text("utf-8") for path in ROOT.glob("benchmarks/*.py"))
    manual = "".join(path.read_text("utf-8") for path in ROOT.glob("docs/*.md"))
    places = re.findall(r"<!-- measured as (\S+) -->", manual)
    assert len(set(places)) == len(places)
    assert all(f'"{name}"' in scripts for name in places)
    assert set(re.findall(r'Table\(\s*"([^"]+)"', scripts)) <= set(places)
