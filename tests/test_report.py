"""What a result's pages say of the run, and what they keep to themselves."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from factories import fields, squares, write_field_polygons, write_tiff
from hypothesis import given
from hypothesis import strategies as st

import hsimap
from hsimap.core.labels import LandClass, make_legend
from hsimap.features.catalogue import REDUCERS
from hsimap.methods import METHODS
from hsimap.report import label_outlines
from hsimap.report.methods_text import methods_paragraph, references_in
from hsimap.report.page import backdrop_of
from hsimap.report.pictures import novel_colour

CUBE, TRUTH = fields()


@pytest.fixture(scope="module")
def result():
    return hsimap.classify(CUBE, squares(TRUTH))


@pytest.mark.parametrize("folder", ["{here}/Secret client, two/raw data", "secret client/raw", "../{name}/secret"])
def test_the_pages_name_files_without_their_folders_and_keep_their_title(run, tmp_path, folder):
    (folder := Path(folder.format(here=tmp_path, name=tmp_path.name))).mkdir(parents=True)
    cube = CUBE.copy()
    cube[5, 5], cube[..., 0] = np.nan, 0
    scene, mask = write_tiff(folder / "scene.tif", cube), write_tiff(folder / "mask.tif", np.eye(36, 48, dtype="u1"))
    labels = write_field_polygons(folder / "fields.gpkg", TRUTH, ["grass/raw", "water", "wheat"])
    options = f"--mask={mask}", "--title", "Grass/trees <2024>", "--out"
    assert run("classify", scene, labels, "--field", "crop", "--method", "position", *options, folder / "first")[0] == 0
    assert run("predict", folder / "first", scene, *options, "second")[0] == 0
    hsimap.open_result(folder / "first").save("again")
    for name in folder / "first", "second", "again":
        for file in "report.html", "review.html":
            page = re.sub(r'"data:[^"]*"', "", Path(name, file).read_text("utf-8"))
            assert not re.search(f"(?i)secret|raw data|{tmp_path.name}", page)
            assert "Grass/trees &lt;2024&gt;</h1>" in page
            assert "grass/raw" in page
        assert "--mask=mask.tif --title &#39;Grass/trees" in page
        assert "scene.tif: left out" in page
        report = json.loads(Path(name, "report.json").read_bytes())
        assert (report["title"], report["inputs"]["cube"]) == ("Grass/trees <2024>", str(scene))


def test_the_methods_paragraph_gives_features_classes_and_the_headlines_figures(result):
    text, accuracy = methods_paragraph(result, "1.0"), result.accuracy
    assert "36 × 48 pixels; 12 bands" in text
    assert "3 classes: 1, 2, 3" in text
    assert "principal components" in text
    assert f"estimated at {accuracy.overall:.0%} (likely range {accuracy.overall_interval[0]:.0%} to" in text
    assert "95%" not in text
    assert "Milà" in " ".join(references_in(text))
    measured = methods_paragraph(replace(result, accuracy=replace(accuracy, basis="test labels")), "1.0")
    assert "95% interval" in measured
    assert "estimated" not in measured
    assert "No probability sample" not in measured
    assert "not assessed" in methods_paragraph(replace(result, accuracy=hsimap.Accuracy()), "1.0")


def test_every_work_that_any_method_or_reducer_cites_is_listed(result):
    changes = [{"method": name, "about": method.about} for name, method in METHODS.items()]
    for change in changes + [{"reducer": {"name": name, "dims": 5}} for name in REDUCERS]:
        text = methods_paragraph(replace(result, description=replace(result.description, **change)), "1.0")
        cited = set(re.findall(r"([A-Z]\w+)(?: and \w+| et al\.)?(?: \d{4}|(?<=al\.))[;)]", text))
        assert sorted(cited) == sorted(work.partition(",")[0] for work in references_in(text)), text


@given(st.lists(st.tuples(*[st.sampled_from([0, 128, 255])] * 3), min_size=1, max_size=8), st.integers(0, 40))
def test_the_colour_of_novel_pixels_is_no_classs_and_no_grey(chosen, count):
    legend = (*make_legend(range(count), ["x"] * count), *(LandClass(1, "x", f"#{bytes(rgb).hex()}") for rgb in chosen))
    colour = np.array(novel_colour(legend))
    assert np.ptp(colour) == 255
    assert min(np.linalg.norm(colour - entry.rgb) for entry in legend) > 60


def test_label_outlines_are_every_border_of_every_class_until_there_are_too_many(monkeypatch):
    ids = np.random.default_rng(0).choice(3, (9, 13), p=[0.3, 0.6, 0.1])
    labels = hsimap.open_labels(ids, np.random.default_rng(0).random((9, 13, 3)))
    for value, path in enumerate(re.findall(' d="(.*?)"', label_outlines.outlines_svg(labels)), start=1):
        inside, drawn = np.pad(ids == value, 1), {"h": np.zeros((10, 13), bool), "v": np.zeros((14, 9), bool)}
        for x, y, direction, length in re.findall(r"M(\d+) (\d+)([hv])(\d+)", path):
            line, start = map(int, (y, x) if direction == "h" else (x, y))
            drawn[direction][line, start : start + int(length)] = True
        assert np.array_equal(drawn["h"], np.diff(inside, axis=0)[:, 1:-1])
        assert np.array_equal(drawn["v"], np.diff(inside.T, axis=0)[:, 1:-1])
    assert value == 2
    monkeypatch.setattr(label_outlines, "_MOST_LINES", 60)
    assert backdrop_of(np.zeros((9, 13, 4), "u1"), labels).labels.startswith("data:image/png")
