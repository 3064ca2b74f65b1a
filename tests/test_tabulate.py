"""Tables for a paper: their names, their test, and their LaTeX."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from comparisons import comparison
from own_methods import Nearest
from scipy.stats import ttest_rel

import hsimap
from hsimap.comparison.entries import make_entries
from hsimap.comparison.significance import field_numbers, holm, lead

STORED = Path(__file__).parent / "stored"
THREE = comparison({"a": [[90, 80, 95, 70]], "b": [[85, 81, 70, 60]], "c": [[90, 80, 95, 70]]})


@pytest.mark.parametrize(
    ("methods", "sweep", "title"),
    [
        ("presnet@runs=1", None, "pResNet"),
        ("glms:20+svm", None, "GLMS (20) + SVM"),
        ("glms:20+svm", "dims", "GLMS + SVM"),
        ("sdln@epochs=40@rate=0.002", None, "SDLN (40 epochs, rate = 0.002)"),
        ([(hsimap.MNF(5), Nearest())], None, "MNF (5) + Nearest"),
        ({"svm": "svm"}, None, "SVM"),
        ({"svm": Nearest()}, None, "svm"),
        ({"my pca:3+svm": "pca:3+svm"}, None, "my pca:3+svm"),
    ],
)
def test_our_methods_get_proper_names_and_a_users_names_stay(methods, sweep, title):
    assert make_entries(methods)[0].title(sweep) == title


def test_one_run_on_equal_fields_gets_the_paired_t_test_of_those_fields():
    expected = ttest_rel([0.85, 0.81, 0.7, 0.6], [0.9, 0.8, 0.95, 0.7])
    tested = THREE.test(against="a")
    assert tested["b"].p == pytest.approx(expected.pvalue)
    assert tested["b"].interval == pytest.approx(expected.confidence_interval())
    assert tested["b"].adjusted_p == pytest.approx(2 * expected.pvalue)
    assert tested["c"].adjusted_p == 1


def test_repeating_a_run_on_the_same_fields_adds_no_certainty():
    repeated = comparison({"a": [[90, 80, 95, 70]] * 10, "b": [[85, 81, 70, 60]] * 10})
    assert repeated.test("a")["b"].p == pytest.approx(THREE.test("a")["b"].p)


def test_runs_that_are_even_over_the_fields_get_the_paired_t_test_of_the_runs():
    compared = comparison({"a": [[90, 90], [80, 80], [86, 86]], "b": [[80, 80]] * 3})
    assert compared.test("a")["b"].p == pytest.approx(ttest_rel([90, 80, 86], [80] * 3).pvalue)


def test_one_field_allows_no_test():
    assert comparison({"a": [[90]] * 3, "b": [[10]] * 3}).test("a") == {}


def test_holms_correction_steps_down_and_keeps_the_order():
    leads = {name: hsimap.Lead(mean, 1, 1e9) for name, mean in zip("abc", (2.0537, 2.5758, 2.1701), strict=True)}
    adjusted = [one.adjusted_p for one in holm(leads).values()]  # of 0.04, 0.01 and 0.03
    assert adjusted == pytest.approx([0.06, 0.03, 0.06], abs=1e-4)


@pytest.mark.parametrize("runs", [1, 6])
def test_equally_good_methods_raise_few_false_alarms(runs):
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(5, 0.8, 25).astype(int)
    alarms = 0
    for _ in range(200):
        skills = rng.uniform(0.6, 0.9, (2, 1, 25)) + rng.uniform(-0.1, 0.1, (2, runs, 25))
        compared = comparison(dict(zip("ab", rng.binomial(sizes, skills), strict=True)), sizes=sizes)
        alarms += lead(compared.of("a"), compared.of("b")).p < 0.05
    assert 0 < alarms <= 15


def test_many_points_are_tested_in_blocks_of_neighbours():
    positions = np.argwhere(np.ones((16, 16)))
    blocks = field_numbers(positions, np.arange(256)).reshape(16, 16)
    assert len(np.unique(blocks)) == 64
    assert np.array_equal(blocks, np.kron(blocks[::2, ::2], np.ones((2, 2))))


def test_the_best_is_bold_with_its_equals_in_every_format():
    table = hsimap.tabulate(THREE, columns="overall", names={"b": "**b**"})
    assert table.bold == {(0, 1), (2, 1)}
    assert table.markdown().count("**83.8**") == 2
    assert r"| \*\*b\*\* | 74.0 |" in table.markdown()
    assert table.latex().count(r"\textbf{83.8}") == 2
    assert table._repr_html_().count("<b>83.8</b>") == 2


def test_a_table_counts_and_explains_only_what_it_shows():
    table = hsimap.tabulate(THREE, methods="b,a", against="a", columns="kappa,p")
    assert table.header == ["Method", "Kappa", "p"]
    assert table.rows[0] == ["b", "74.0", f"{THREE.test('a')['b'].p:.3f}"]
    assert "OA" not in table.note
    assert "±" not in table.note


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"against": "d"}, "'d'"),
        ({"against": "a", "methods": "b,c"}, "methods="),
        ({"columns": "speed"}, "'speed'"),
        ({"columns": "p"}, "against="),
        ({"kind": "best"}, "sweep"),
        ({"kind": "classes", "against": "a"}, "kind="),
        ({"label": "a}b"}, "a}b"),
        ({"value": 3}, "no sweep"),
    ],
)
def test_a_faulty_request_is_refused(options, value):
    with pytest.raises(hsimap.InputError, match=value):
        hsimap.tabulate(THREE, **options)


def test_the_command_prints_what_python_gives(run):
    name = "sdln/indian-pines/table"
    options = "--against", "SDLN", "--name", "dbda@epochs=47=Short", "--caption", "Ours", "--label", "tab:x"
    table = hsimap.tabulate(name, against="sdln", names={"dbda@epochs=47": "Short"}, caption="Ours", label="tab:x")
    assert run("tabulate", name, *options)[1] == table.latex()
    assert "\\caption{Ours.}\n\\label{tab:x}" in table.latex()


def test_the_command_takes_names_as_users_type_them(run):
    names = "--name", "Svm = SVM (C=10)", "--name", "DBDA@epochs=47=Ours, short"
    options = "--methods", "Ours, short", "--methods", "SVM, Sdln", "--against", "ours, SHORT", "--columns", "Kappa"
    printed = run("tabulate", "sdln/indian-pines/table", *names, *options, "--kind", "Methods", "--format", "Markdown")
    rows = [line.split(" | ") for line in printed[1].splitlines() if line.startswith("| ")]
    assert [row[0] for row in rows] == ["| Method", "| Ours, short", "| SVM (C=10)", "| SDLN"]
    assert rows[1][2] == "–"


def test_names_that_differ_only_in_case_are_told_apart():
    compared = comparison({"net": [[90]], "Net": [[80]]})
    assert [compared.method_named(name) for name in ("net", "Net")] == ["net", "Net"]


def test_folders_are_cut_from_settings_and_swept_values_but_not_from_a_users_names():
    rights = {"mine@weights=/home/me/net.pt": [[90]], "CNN /RNN/ mix": [[80]], "c": [[70]]}
    compared = comparison(rights, classes=["Corn /soy/ wheat"], values=["/home/me/a.npz", "/home/me/b.npz"])
    by_class = hsimap.tabulate(compared, "classes", value="/home/me/a.npz", names={"c": "A /B/ C"})
    assert by_class.header == ["Class", "mine@weights=net.pt", "CNN /RNN/ mix", "A /B/ C"]
    assert by_class.rows[0][0] == "Corn /soy/ wheat"
    tables = [by_class, *(hsimap.tabulate(compared, kind) for kind in ("methods", "sweep", "best"))]
    assert not any("home" in table.latex() for table in tables)


@pytest.mark.parametrize(("given", "caption"), [("Ours", "Ours."), ("Ours. ", "Ours."), ("Better?", "Better?")])
def test_a_caption_ends_once(given, caption):
    table = hsimap.tabulate(THREE, caption=given)
    assert rf"\caption{{{caption}}}" in table.latex()
    assert table.markdown().startswith(f"**{caption}**")


def test_a_negative_kappa_has_a_minus_sign_and_is_ranked():
    runs = tuple(replace(run, kappa=kappa) for run, kappa in zip(THREE.runs, (-0.2, -0.0001, -0.1), strict=True))
    table = hsimap.tabulate(replace(THREE, runs=runs), columns="kappa")
    assert [row[1] for row in table.rows] == ["−20.0", "0.0", "−10.0"]
    assert table.bold == {(1, 1)}


def test_greek_letters_and_typographic_quotes_need_no_other_font():
    latex = hsimap.tabulate(THREE, caption="Σ Λ λ — Zhao’s “net”").latex()
    assert r"$\Sigma$ $\Lambda$ $\lambda$" in latex
    assert "hsimapchar" not in latex


def test_a_comparison_of_format_1_gets_titles_and_tests():
    old = hsimap.open_comparison(STORED / "1" / "comparison")
    assert old.title_of("forest") == "Random forest"
    assert old.test("position", value=4)["forest"].unit == "classes"
    first = old.of("forest", 4)[0]
    assert sum(first.right_by_field) / sum(first.tested_by_field) == pytest.approx(first.overall)


def test_a_comparison_of_format_2_opens_with_its_titles_and_tests():
    stored = hsimap.open_comparison(STORED / "comparison-2")
    assert stored.titles == {"pca:2+svm": "PCA (2) + SVM", "position": "Nearest label"}
    assert stored.test("position")["pca:2+svm"].unit == "fields"


AWKWARD = ["[a]", "*b", r"50% \end{table} & $x_1^2$ #~", "水 Żółć þ «Лес» αΩ ’ 🌲", '"q" -- !` <|>', "long name " * 20]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_fits_the_page_whatever_the_names_and_the_size(tmp_path):
    rights = {name: [[90, 70], [80, 85]] for name in [*AWKWARD, *"abcdef"]}
    many_classes = comparison(rights, classes=[*AWKWARD, *map(str, range(34))])
    long_sweep = replace(comparison(rights, values=list(map(str, range(12)))), scene=AWKWARD[3])
    tables = [
        hsimap.tabulate(many_classes, "classes", caption=AWKWARD[2]),
        hsimap.tabulate(long_sweep),
        hsimap.tabulate(long_sweep, against=AWKWARD[2]),
    ]
    body = "".join(table.latex() for table in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "paper"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-1000:]
    assert b"Overfull" not in done.stdout
    assert b"Float too large" not in done.stdout
