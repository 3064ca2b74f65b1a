import csv
import random
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from factories import fields, squares
from own_methods import FITS, Broken, ByProtocol, Nearest
from scipy.stats import ttest_rel
from sklearn.decomposition import PCA
from sklearn.metrics import cohen_kappa_score, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeClassifier

import hsimap
from hsimap.comparison.files import RunStore
from hsimap.core.labels import make_legend
from hsimap.core.messages import File, Option
from hsimap.core.model import Run
from hsimap.core.notes import caution
from hsimap.core.scene_sample import sample_scene
from hsimap.features.catalogue import REDUCERS, make_reducer
from hsimap.methods.svm import Svm

CUBE, TRUTH = fields(noise=2.0)
KEYS = {"Nearest": 1}


def compare(methods, cube=CUBE, truth=TRUTH, **options):
    return hsimap.compare(cube, truth, methods, **{"split": "count:8", "runs": 2} | options)


def figures(table, method):
    return [(run.overall, run.average, run.kappa) for run in table.runs if run.method == method]


@pytest.fixture(autouse=True)
def no_drawing(request, monkeypatch):
    """Most tests save only to resume."""
    FITS.clear()
    if "drawn" not in request.node.name:
        monkeypatch.setattr("hsimap.comparison.result.maps_png", lambda _: b"")
        monkeypatch.setattr("hsimap.comparison.result.curve_svg", lambda _: "<svg/>")


def test_a_run_is_the_map_of_classify_on_that_split():
    table = compare("context,pca:3+forest@trees=5", seed=7)
    train, test = hsimap.split_labels(hsimap.open_labels(TRUTH, CUBE), "count:8", 8)
    for method, options in zip(
        table.methods,
        [{}, {"method": "forest", "reduce": "pca:3", "settings": {"trees": 5}}, {"method": "position"}],
        strict=True,
    ):
        accuracy = hsimap.classify(CUBE, train, test=test, seed=8, **options).accuracy
        assert figures(table, method)[1] == pytest.approx((accuracy.overall, accuracy.average, accuracy.kappa))


def test_figures_reach_and_intervals_match_independent_ones():
    table = compare({"mine": Nearest(), "net": "sdln-lite@steps=2@patch=5@runs=1"}, runs=4)
    run, split = table.of("mine")[0], table.splits[""][0]
    reference, mapped = TRUTH.flat[split.test], table.maps["mine"].flat[split.test]
    assert run.overall == pytest.approx(np.mean(reference == mapped))
    assert 0.5 < run.overall < 1
    assert run.kappa == pytest.approx(cohen_kappa_score(reference, mapped))
    assert run.recalls == pytest.approx(recall_score(reference, mapped, average=None), abs=1e-5)

    train, test = (np.stack(np.divmod(part, TRUTH.shape[1]), axis=1) for part in (split.train, split.test))
    near = np.mean(np.abs(test[:, None] - train).max(axis=2).min(axis=1) <= 2)
    (net,) = table.of("net")
    assert (net.reach, net.within_reach, run.within_reach) == (2, pytest.approx(near, abs=1e-5), 0)
    assert net.parameters == sum(own.numel() for own in hsimap.nets.SDLN(12, 3, 16).parameters())

    ours, control = (list(table.figures(name).values()) for name in ("mine", "position"))
    assert table.difference("mine", "position").interval == pytest.approx(
        ttest_rel(ours, control).confidence_interval()
    )
    assert table.mean("mine").spread == pytest.approx(np.std(ours, ddof=1))
    assert table.difference("mine", "net").interval is None

    field = hsimap.open_labels(TRUTH, CUBE).groups[split.test]
    assert run.tested_by_field == tuple(np.bincount(field))
    assert run.right_by_field == tuple(np.bincount(field, reference == mapped))
    assert run.tested_by_class == tuple(np.bincount(reference)[1:])


def test_no_test_label_changes_a_map(tmp_path):
    table = compare("context,glms:4+svm", runs=1, out=tmp_path)
    shuffled, test = TRUTH.copy(), table.splits[""][0].test
    shuffled.flat[test] = np.random.default_rng(0).permutation(TRUTH.flat[test])
    other = compare("context,glms:4+svm", truth=shuffled, split=tmp_path, runs=1)
    assert all(np.array_equal(table.maps[name], other.maps[name]) for name in table.methods)
    assert other.mean("context").mean < 0.45


def test_classes_that_a_split_does_not_train_keep_their_ids(tmp_path):
    truth = np.array([0, 5, 300, 7])[TRUTH]
    train = (squares(TRUTH) > 0) & (truth != 5)
    np.savez(tmp_path / "own.npz", train=truth * train, test=~train)
    table = compare([Nearest()], fields()[0], truth, split=tmp_path / "own.npz")
    assert table.of("Nearest")[1].recalls == (0, 1, 1)
    assert set(table.maps["Nearest"].flat) == {7, 300}


def test_separate_test_labels_are_one_split_with_several_seeds():
    table = compare([ExtraTreeClassifier()], truth=squares(TRUTH), test=TRUTH, split=None)
    first, second = table.splits[""]
    assert first.digest == second.digest
    assert len(first.test) == TRUTH.size - 12 * 9
    assert len(set(figures(table, "ExtraTreeClassifier"))) == 2


def test_own_methods_of_every_kind_learn():
    import torch

    class Net(torch.nn.Module):
        def __init__(self, bands, classes):
            super().__init__()
            self.layer = torch.nn.LazyLinear(classes)

        def forward(self, patches):
            return self.layer(patches.view(len(patches), -1))

    cube = fields()[0]
    cube[:3, :3] = np.nan
    methods = {
        "net": hsimap.PatchNet(Net, patch=3, epochs=30, rate=0.02),
        "class": Nearest,
        "reduced": ("pca:3", Nearest()),
        "protocol": ByProtocol(),
        "imported": "pca:3+own_methods:Nearest@bands=2",
    }
    table = compare(methods, cube)
    assert all(table.mean(name).mean > 0.85 for name in methods)
    assert not table.failures
    assert [table.of(name)[0].reach for name in ("net", "class", "protocol")] == [1, 0, None]
    assert table.of("net")[0].parameters == 12 * 9 * 3 + 3
    assert not table.maps["protocol"][:3, :3].any()
    assert "imported" in repr(table)
    assert "<td" in table._repr_html_()


def test_an_unseeded_classifier_repeats_and_is_left_as_it_was():
    tree = ExtraTreeClassifier()
    assert figures(compare({"tree": tree}), "tree") == figures(compare({"tree": tree}), "tree")
    assert tree.random_state is None
    assert not hasattr(tree, "tree_")


def test_a_stopped_comparison_goes_on_and_can_grow(tmp_path):
    def stop(step, done, total):
        if step == "Comparing" and done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare([Nearest()], runs=3, out=tmp_path, progress=stop, keys=KEYS)
    assert len(FITS) == 2
    assert not (tmp_path / "results.csv").exists()
    compare([Nearest()], runs=3, out=tmp_path, keys=KEYS)
    assert len(FITS) == 3
    damaged = tmp_path / "runs" / f"{hsimap.open_comparison(tmp_path).of('Nearest')[0].key}.npz"
    damaged.write_bytes(damaged.read_bytes()[:100])
    grown = compare([Nearest(), ByProtocol()], runs=4, out=tmp_path, keys=KEYS)
    assert len(FITS) == 5
    assert figures(grown, "Nearest") == figures(compare([Nearest()], runs=4), "Nearest")


def test_a_resumed_network_is_charged_its_earlier_time(tmp_path, monkeypatch):
    import torch

    def stop(step, done, total):
        if step.startswith("Training") and done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("hsimap.nets.training.CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        compare("sdln-lite@steps=4@patch=3", runs=1, out=tmp_path, progress=stop)
    (checkpoint,) = tmp_path.rglob("*.checkpoint")
    torch.save(torch.load(checkpoint) | {"seconds": 5000.0}, checkpoint)
    assert compare("sdln-lite@steps=4@patch=3", runs=1, out=tmp_path).runs[0].fit_seconds > 5000
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize(
    "change",
    [
        {"settings": {"bands": 2}},
        {"cube": CUBE + (np.arange(CUBE.size) == 777).reshape(CUBE.shape)},
        {"truth": np.where(np.arange(TRUTH.size).reshape(TRUTH.shape) == 5, 2, TRUTH)},
        {"truth": TRUTH * 2},
        {"split": "count:9"},
        {"seed": 5},
        {"keys": {"Nearest": 2}},
    ],
)
def test_a_run_is_not_reused_after_a_change(tmp_path, change):
    compare([Nearest()], runs=1, out=tmp_path, keys=KEYS)
    before = (tmp_path / "results.csv").read_bytes()
    with pytest.raises(hsimap.OutputError, match="overwrite=True"):
        compare([Nearest()], runs=1, out=tmp_path, **{"keys": KEYS} | change)
    assert (tmp_path / "results.csv").read_bytes() == before
    assert len(FITS) == 1
    compare([Nearest()], runs=1, out=tmp_path, overwrite=True, **{"keys": KEYS} | change)
    assert len(FITS) == 2


def test_a_users_method_without_a_key_runs_again_and_an_edit_is_noticed(tmp_path):
    first = compare({"mine": Nearest()}, out=tmp_path)
    assert figures(compare({"mine": Nearest()}, out=tmp_path), "mine") == figures(first, "mine")
    assert len(FITS) == 4

    class Edited(Nearest):
        def predict(self, spectra):
            return 2 - super().predict(spectra)

    with pytest.raises(hsimap.OutputError, match=r"other maps.*overwrite"):
        compare({"mine": Edited()}, out=tmp_path)
    assert len(FITS) == 5
    assert figures(hsimap.open_comparison(tmp_path), "mine") == figures(first, "mine")
    assert compare({"mine": Edited()}, out=tmp_path, overwrite=True).mean("mine").mean < 0.5


def test_a_key_can_be_typed_after_the_method(tmp_path):
    for _ in range(2):
        table = compare("own_methods:Nearest@key=v1", out=tmp_path)
    assert table.methods[0] == "own_methods:Nearest"
    assert len(FITS) == 2


def test_overwriting_leaves_no_stale_split_and_spares_other_files(tmp_path):
    compare([Nearest()], out=tmp_path, sweep="count=3,4")
    (tmp_path / "splits" / "mine.npz").write_text("mine")
    compare([Nearest()], runs=1, out=tmp_path, overwrite=True)
    assert sorted(path.name for path in (tmp_path / "splits").rglob("*.npz")) == ["mine.npz", "run-0.npz"]
    assert not (tmp_path / "curve.svg").exists()


@pytest.mark.parametrize(
    ("sweep", "varied"),
    [
        ("bands=1,12", "pca:6+own_methods:Nearest@bands={}"),
        ({"dims": [1, 5]}, "pca:{}+own_methods:Nearest"),
        ("features=5,1", "pca:{}+own_methods:Nearest"),
        ("reduce.max_samples=20,900", "pca:6+own_methods:Nearest@reduce.max_samples={}"),
    ],
)
def test_a_sweep_gives_what_single_comparisons_give(sweep, varied):
    table = compare({"mine": ("pca:6", Nearest())}, sweep=sweep, runs=1)
    for value in table.values:
        assert table.mean("mine", value=value).mean == compare([varied.format(value)], runs=1).runs[0].overall
    assert len({run.key for run in table.runs}) == 3
    assert len(set(figures(table, "mine"))) == 2


@pytest.mark.parametrize("sweep", ["count=2,5", "split=2,5", "split=count:2,count:5"])
def test_a_sweep_of_the_split_saves_each_for_reuse(tmp_path, sweep):
    table = compare([Nearest()], sweep=sweep, out=tmp_path)
    assert [row["train_pixels"] for row in table.rows] == [6] * 4 + [15] * 4
    with pytest.raises(hsimap.InputError, match="2-count-5"):
        compare([Nearest()], split=tmp_path)
    again = compare([Nearest()], split=tmp_path / "splits" / "2-count-5", runs=None)
    assert figures(again, "Nearest") == figures(table, "Nearest")[2:]


@pytest.mark.parametrize("name", REDUCERS)
def test_fewer_features_are_the_first_of_more_where_a_fit_is_shared(name):
    cube = hsimap.open_cube(CUBE[:10, :14])
    few, many = (make_reducer(name, dims) for dims in (2, 5))
    first, second = few.fit(cube, 0).read(), many.fit(cube, 0).read()[..., :2]
    assert np.allclose(first, second, atol=1e-4 * np.abs(first).max()) == few.nested


def test_a_failure_costs_only_its_own_runs():
    table = compare({"broken": Broken(), "mine": ("pca", Nearest())}, sweep="dims=3,40", runs=1)
    assert [(run.method, run.value) for run in table.runs] == [("mine", "3"), ("position", "3"), ("position", "40")]
    assert "ZeroDivisionError: division by zero (own_methods.py, line" in repr(table)
    assert "only 12 bands" in table.failures[-1].message


def test_a_new_method_goes_beside_stored_ones(tmp_path):
    first = compare([Nearest()], runs=3, seed=4, out=tmp_path / "first")
    shutil.rmtree(tmp_path / "first" / "runs")
    table = compare([ByProtocol()], beside=tmp_path / "first", runs=None)
    assert len(FITS) == 3
    assert table.methods == ("ByProtocol", "Nearest", "position")
    assert "Nearest" in table.maps
    assert table.of("Nearest")[0].source == "first"
    assert all(figures(table, name) == figures(first, name) for name in first.methods)
    with pytest.raises(hsimap.InputError, match="values or labels"):
        compare([ByProtocol()], CUBE + 1, beside=first)


def test_a_set_c_and_gamma_are_those_of_scikit_learn():
    from sklearn.svm import SVC

    table = compare({"ours": "svm@c=10@gamma=0.02", "theirs": SVC(C=10, gamma=0.02)})
    assert figures(table, "ours") == figures(table, "theirs")
    cube = hsimap.open_cube(CUBE)
    learner = Svm(gamma=0.3).prepare(cube, sample_scene(cube, 0), Run())
    assert learner.fit(CUBE[0], TRUTH[0] - 1, np.arange(48)).gamma == 0.3


@pytest.mark.parametrize(
    ("methods", "options", "cause"),
    [
        ("svm,svm", {}, "both named svm"),
        ("", {}, "No method"),
        ("glms:20", {}, r"as in glms:20\+svm"),
        ("svn", {}, "no method 'svn'"),
        ("nowhere.at_all:make", {}, "cannot be imported"),
        ("own_methods:FITS", {}, "no method"),
        ({"position": "svm"}, {}, "kept for the control"),
        ("svm@patch=3", {}, "no setting 'patch'"),
        ("svm@runs=0", {}, "runs takes"),
        ("svm", {"settings": {"trees": 3}}, "No method here takes"),
        ("forest", {"sweep": "trees=5,x"}, "takes a whole number"),
        ("forest", {"sweep": "trees"}, "different values"),
        ("forest", {"sweep": {"trees": 3}}, "different values"),
        ("forest", {"sweep": "trees=3,4", "settings": {"trees": 3}}, "both set and swept"),
        ("forest", {"sweep": "share=0.1,0.2"}, "makes its own splits"),
        ("svm", {"runs": 2.0}, "whole number"),
        ("svm", {"split": "half"}, "neither a saved split nor a rule"),
        ("svm", {"split": "polygons:500"}, "no pixel to test on"),
        ("svm", {"runs": 10**9}, "from 1 to 1,000"),
        ("svm", {"seed": 2**32 - 1}, "seed must be"),
        ("svm", {"test": TRUTH, "truth": squares(TRUTH)}, "does not apply"),
    ],
)
def test_a_faulty_request_is_refused_before_anything_is_written(tmp_path, methods, options, cause):
    with pytest.raises(hsimap.InputError, match=cause):
        compare(methods, out=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        ({"train": TRUTH < 3, "test": TRUTH > 1}, "both trains and tests"),
        ({"train": TRUTH.T, "test": TRUTH.T}, "shape"),
        ({"train": TRUTH}, "train and test"),
        ({"train": TRUTH < 3, "test": TRUTH == 3}, "no usable label"),
        ({"train": TRUTH, "test": TRUTH, "format_version": 2}, "later hsimap"),
    ],
)
def test_a_faulty_split_file_is_refused(tmp_path, masks, cause):
    np.savez(tmp_path / "split.npz", **masks)
    with pytest.raises(hsimap.InputError, match=cause):
        compare("svm", truth=squares(TRUTH), split=tmp_path / "split.npz")


def test_names_stay_text_in_every_file_that_is_drawn_or_written(tmp_path):
    name = '=<script>a|b_$\\frac{&%"\n水'
    labels = hsimap.open_labels(TRUTH, CUBE)
    labels = replace(labels, legend=make_legend([1, 2, 3], [name, "_b", "c"]))
    table = compare({name: Nearest()}, truth=labels, sweep="bands=1,2", runs=1, out=tmp_path)
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        assert next(csv.DictReader(file))["method"] == "'" + name
    assert all("<script>" not in (tmp_path / file).read_text("utf-8") for file in ("report.html", "tables.md"))
    assert r"=\textless{}script\textgreater{}a\textbar{}b\_\$\textbackslash{}frac\{\&\%" in (
        tmp_path / "tables.tex"
    ).read_text("utf-8")
    assert name.replace("\n", " ") in ElementTree.parse(tmp_path / "curve.svg").getroot().itertext()
    assert (tmp_path / "maps.png").read_bytes().startswith(b"\x89PNG")
    assert hsimap.open_comparison(tmp_path).runs == table.runs


def test_the_command_reports_a_failure_and_takes_its_own_splits_back(run, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    np.save("cube.npy", CUBE)
    np.save("truth.npy", TRUTH)
    Path("beside_the_data.py").write_text("from sklearn.naive_bayes import GaussianNB\ndef make(): return GaussianNB()")
    start = "compare", "cube.npy", "truth.npy", "--methods"
    status, printed, _ = run(
        *start, "own_methods:Broken, beside_the_data:make", "--split", "count:5", "--runs", 2, "--seed", 3, "--out", "a"
    )
    assert status == 1
    assert "0 (2 failed)" in printed
    assert "Within halo" in printed
    assert run(*start, "beside_the_data:make", "--split", "a/splits", "--out", "b")[0] == 0
    first, second = (list(csv.reader(Path(name, "results.csv").read_text().splitlines())) for name in "ab")
    assert first[0][:7] == ["method", "run", "overall", "average", "kappa", "fit_seconds", "predict_seconds"]
    assert len(first) == 5
    assert [row[:5] for row in first] == [row[:5] for row in second]


NOTE = caution("{file} is dark.", "Give {mask}.", file=File("my clients/cube.tif"), mask=Option("mask"))


def test_a_stored_run_keeps_its_notes_whole(tmp_path):
    run = replace(compare([Nearest()], runs=1).runs[0], notes=(NOTE,))
    store = RunStore(tmp_path)
    store.put(run, TRUTH)
    stored, _ = store.get(run.key)
    assert stored == run
    assert stored.notes[0].level == "caution"
    assert stored.notes[0].words_for("terminal") == NOTE.words_for("terminal")


def test_the_pages_show_a_notes_finding_and_a_failures_remedy(tmp_path):
    failure = hsimap.Failure("Nearest", 1, "", NOTE.remedy)
    crash = hsimap.Failure("Nearest", 2, "", "OSError: no file '/home/my clients/net.pt'")
    command = "hsimap compare 'my clients/cube.tif' '--beside=/my clients/a' --split sdln/ksc/table"
    table = compare([Nearest()], runs=1)
    runs = tuple(replace(run, settings={"weights": "/my clients/net.pt"}) for run in table.runs)
    table = replace(table, scene="my clients/cube.tif", runs=runs, command=command)
    replace(table, notes=(NOTE,), failures=(failure, crash)).save(tmp_path / "first")
    hsimap.open_comparison(tmp_path / "first").save(tmp_path)
    assert "cube.tif --beside=a --split sdln/ksc/table" in (tmp_path / "report.html").read_text("utf-8")
    for name in "report.html", "tables.md", "tables.tex":
        page = (tmp_path / name).read_text("utf-8")
        assert "cube.tif is dark." in page
        assert "my clients" not in page
        assert (tmp_path / "first" / name).read_text("utf-8").count("Give --mask.") == 1
    assert hsimap.open_comparison(tmp_path).notes == (NOTE,)


def test_no_run_learns_from_another():
    import torch

    class Hoarder(ByProtocol):
        def prepare(self, cube, sample, run):
            self.runs = getattr(self, "runs", 0) + 1
            assert self.runs == 1
            return self

    backbone = torch.nn.Linear(12, 4)
    before = backbone.weight.clone()
    net = hsimap.PatchNet(
        lambda _, n: torch.nn.Sequential(torch.nn.Flatten(), backbone, torch.nn.Linear(4, n)), patch=1, epochs=2
    )
    assert not compare({"net": net, "hoarder": Hoarder()}).failures
    assert torch.equal(backbone.weight, before)
    assert backbone.weight.requires_grad


def test_the_global_generators_are_seeded():
    class Guesser(Nearest):
        def predict(self, spectra, draws=(np.random.rand, random.random)):
            return (3 * (draws[0](len(spectra)) + draws[1]())).astype(int) % 3

    first = compare([Guesser()])
    random.random(), np.random.rand()  # noqa: NPY002
    assert figures(compare([Guesser()]), "Guesser") == figures(first, "Guesser")


def test_settings_reach_a_users_method_as_values():
    table = compare(
        "sklearn.svm:SVC@shrinking=no@class_weight=None,sklearn.naive_bayes:GaussianNB@priors=(.5,.3,.2)", runs=1
    )
    assert table.runs[0].settings["shrinking"] == "False"
    assert not table.failures
    steps = make_pipeline(PCA(), Nearest())
    assert not compare([steps], sweep={"pca": [PCA(2), PCA(3)]}, runs=1).failures


def test_a_users_own_splits_are_never_replaced(tmp_path):
    (tmp_path / "splits").mkdir()
    np.savez(tmp_path / "splits" / "run-0.npz", train=squares(TRUTH), test=squares(TRUTH) == 0)
    with pytest.raises(hsimap.OutputError, match="would replace the input"):
        compare([Nearest()], split=tmp_path, out=tmp_path, overwrite=True)


def test_brightness_is_a_setting_of_every_row():
    cube, truth = fields(noise=0.3)
    lit = (5 + cube) * np.exp(np.random.default_rng(0).normal(0, 1, truth.shape))[..., None]
    level = lit / lit.mean(axis=2, keepdims=True)
    options = {"methods": "forest@trees=5,pca:2+forest@trees=5", "split": "count:5", "runs": 1}
    swept = hsimap.compare(lit, truth, sweep="brightness=keep,normalise", **options)
    by_value = {(run.method, run.value): run.overall for run in swept.runs}
    for run in hsimap.compare(level, truth, **options).runs[:2]:
        assert by_value[run.method, "normalise"] == pytest.approx(run.overall, abs=0.01)
        assert by_value[run.method, "keep"] < run.overall - 0.1
