"""What is said of the classes and the labels when nothing has measured the map."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from factories import fields, squares, write_field_polygons, write_tiff

import hsimap
from hsimap.core.model import Run
from hsimap.io import fieldwork
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene
from hsimap.report.text import NOTHING_TO_JUDGE, accuracy_statement

CUBE, TRUTH = fields(48, 60, noise=1)


def with_one_wrong_square():
    labels = squares(TRUTH)
    labels[17:20, 29:32] = 1  # its class is 2
    return labels


def page_of(result, folder):
    html = (result.save(folder) / "review.html").read_text("utf-8")
    return re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", html, flags=re.DOTALL)


@pytest.fixture(scope="module")
def estimated():
    return hsimap.classify(CUBE, with_one_wrong_square())


@pytest.mark.parametrize("method", ["context", "pca:3+forest@trees=10"])
def test_a_wrong_polygon_is_the_first_to_review_and_is_listed_once(method):
    check = hsimap.classify(CUBE, with_one_wrong_square(), method).label_check
    assert check.doubtful[0] == hsimap.SuspectGroup("1", "2", pixels=9, row=18, column=30, features={})
    assert check.to_review == check.doubtful[:3]
    assert all(group.predicted != group.name for group in check.doubtful)


def test_each_class_counts_its_recognised_polygons(estimated):
    first, second, _ = estimated.label_check.recognition
    assert first == hsimap.Recognition("1", tested=8, recognised=7, taken_for={"2": 1})
    assert second.recognised == second.tested == estimated.classes[1].labelled_groups


def test_merged_classes_are_judged_as_one():
    check = hsimap.classify(CUBE, with_one_wrong_square(), merge={"both": ["1", "2"]}).label_check
    assert [(entry.name, entry.taken_for) for entry in check.recognition] == [("both", {}), ("3", {})]
    assert {group.name for group in check.doubtful} <= {"both", "3"}


def test_an_estimate_shows_facts_and_whole_percents_but_no_figures_by_class(estimated, tmp_path):
    for text in page_of(estimated, tmp_path), repr(estimated), estimated._repr_html_():
        assert "7 of 8 recognised" in text
        assert not re.search("Producer|User's|User&#39;s|[Kk]appa", text)
    assert 'class="confusion"' not in (tmp_path / "report.html").read_text("utf-8")
    assert "." not in "".join(re.findall(r"[\d.]+%", accuracy_statement(estimated)))


def test_the_documented_keys_stay_and_the_check_is_stored(estimated, tmp_path):
    record = json.loads((estimated.save(tmp_path) / "report.json").read_text("utf-8"))
    assert record["classes"][0]["recall"] == estimated.classes[0].recall > 0
    assert record["accuracy"]["confusion"]
    assert hsimap.open_result(tmp_path).label_check == estimated.label_check


def test_test_labels_bring_the_figures_by_class_back(tmp_path):
    result = hsimap.classify(CUBE, squares(TRUTH), test=TRUTH)
    page = page_of(result, tmp_path)
    assert "Producer" in page
    assert 'class="confusion"' in (tmp_path / "report.html").read_text("utf-8")
    assert "Producer" in repr(result)
    assert "recognised" not in page


def test_the_terminal_gives_the_facts_and_the_review_names_the_features(run, tmp_path):
    write_field_polygons("fields.gpkg", TRUTH, names=("maize", "<b>water", "wheat"))
    status, output, _ = run("classify", write_tiff("scene.tif", CUBE), "fields.gpkg", "--field", "crop", "--out", "out")
    assert status == 0
    assert re.search(r"maize +7 of 7 recognised", output)
    page = Path("out/review.html").read_text("utf-8")
    assert page.count("<button data-row") == 3
    assert "<b>water" not in page


def test_where_nothing_can_be_judged_the_review_says_so(tmp_path):
    labels = squares(TRUTH) * (np.arange(48) < 12)[:, None] * (np.arange(60) < 36)
    result = hsimap.classify(CUBE, labels)
    assert result.label_check.doubtful == ()
    assert NOTHING_TO_JUDGE in page_of(result, tmp_path)


def test_a_classs_only_polygon_is_not_offered():
    labels = squares(TRUTH)
    labels[5:8, 5:8] = 4
    assert "4" not in [group.name for group in hsimap.classify(CUBE, labels).label_check.doubtful]


def test_each_woods_polygon_of_the_tutorial_is_offered_if_labelled_soybean():
    polygons = [(entry.name, inside) for entry, inside in fieldwork.training_squares(fieldwork.ground_truth())]
    ids = {entry.name: entry.id for entry in fieldwork.LEGEND}
    scene = PreparedScene(make_pipeline("context"), hsimap.open_cube("indian-pines"), Run())
    right = sum(ids[name] * inside for name, inside in polygons)
    classifier = scene.fit(hsimap.open_labels(right, scene.cube))
    woods = [inside for name, inside in polygons if name == "Woods"]
    assert len(woods) > 1
    for inside in woods:
        labels = hsimap.open_labels(np.where(inside, ids["Soybean"], right), scene.cube)
        offered = scene.rank_labels(classifier, labels)[:3]
        assert any(inside[tuple(labels.positions[group.pixels[0]])] for group in offered)
