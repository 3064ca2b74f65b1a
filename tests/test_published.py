"""The runs that ship, and the manual's page of them."""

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
