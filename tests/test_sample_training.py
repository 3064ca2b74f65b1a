"""A random sample trains the map, and each of its points is judged by a model that never saw it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from factories import NORTH_UP, fields, fill_in, on_map, saved_as_csv, squares, write_tiff, write_vector
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import hsimap
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Run
from hsimap.mapping.held_out_cleaning import cleaned_held_out_classes
from hsimap.mapping.tiles import map_scene
from hsimap.methods.context import with_sample
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene
from hsimap.model.sample_training import join_sample, train_on_sample, with_few_pixels_per_polygon

CUBE, TRUTH = fields(noise=3.0)
#: One square of each class, all in the top row of fields.
LABELS = np.where((np.arange(36)[:, None] < 12) & (np.arange(48) < 36), squares(TRUTH), 0)
FOREST = {"method": "forest", "settings": {"trees": 10}}
STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_tiff(folder / "labels.tif", LABELS.astype("u1"))
    halves = [on_map(shapely.box(left, 0, left + 24, 36)) for left in (0, 24)]
    write_vector(folder / "zones.gpkg", halves, name=["west", "east"])
    first = hsimap.classify(write_tiff(folder / "scene.tif", CUBE), LABELS).save(folder / "first")
    answered(first, folder / "sample.gpkg")
    return folder


@pytest.fixture(autouse=True)
def project(template, tmp_path, run):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)


def answered(class_map, path, count=120, answer=lambda *at: TRUTH[at], seed=0):
    fill_in(hsimap.sample(class_map, count, seed=seed).save(path), "reference", answer)
    return path


def true_accuracy(result, truth=TRUTH):
    """On the pixels that did not train."""
    rest = result.map > 0
    rest[tuple(result.provenance.training_pixels.T)] = False
    return np.mean(result.map[rest] == truth[rest])


def assert_measured(result, truth=TRUTH):
    assert result.accuracy.is_measured
    assert result.accuracy.basis == "held-out sample"
    low, high = result.accuracy.overall_interval
    assert low < true_accuracy(result, truth) < high


def test_one_command_gives_a_better_map_its_accuracy_its_areas_and_the_first_maps_accuracy(run):
    options = "--sample", "sample.gpkg", "--zones", "zones.gpkg", "--probabilities", "--out", "final"
    status, printed, _ = run("classify", "scene.tif", "labels.tif", *options)
    assert status == 0
    first = hsimap.open_result("first")
    final = hsimap.open_result("final")
    assert true_accuracy(final) > true_accuracy(first) + 0.05
    assert_measured(final)
    assert np.mean(final.confidence) / 100 == pytest.approx(true_accuracy(final), abs=0.08)

    independent = hsimap.assess("first", "sample.gpkg", zones="zones.gpkg")
    assert final.accuracy.before_sample == pytest.approx(independent.overall)
    assert final.accuracy.before_sample_interval == pytest.approx(independent.overall_interval)
    for trained, untrained in zip(final.areas.classes, independent.classes, strict=True):
        assert trained.area_ha == pytest.approx(untrained.area_ha)
        assert trained.area_ha_interval[0] < untrained.area_ha_interval[0]
        assert trained.area_ha_interval[1] == pytest.approx(untrained.area_ha_interval[1])
    assert final.areas.zones[0].area_ha == pytest.approx(independent.zones[0].area_ha)

    assert "cross-validated" in printed
    assert "cross-validated on that probability sample" in Path("final/review.html").read_text("utf-8")
    assert "played no part" not in Path("final/report.html").read_text("utf-8")
    assert json.loads(Path("final/assessment.json").read_bytes())["held_out"] == 120
    assert final.importance
    assert not final.label_check.suspects
    assert_array_equal(hsimap.predict("final", "scene.tif", tile=17).map, final.map)


@pytest.mark.parametrize(("min_area", "centres"), [(None, 800), ("9px", 800), (None, 60)])
def test_the_map_that_is_refitted_without_a_point_has_its_held_out_class(monkeypatch, min_area, centres):
    cube = hsimap.open_cube("scene.tif")
    labels = join_sample(hsimap.open_labels(LABELS, cube), hsimap.open_labels("sample.gpkg", cube))
    labels = with_few_pixels_per_polygon(labels, seed=0)
    pipeline = replace(make_pipeline("context", None, None), min_area=MinimumArea.parse(min_area))
    scene = PreparedScene(pipeline, cube, Run())
    scene.learner = replace(scene.learner, learner=replace(scene.learner.learner, max_centres=centres))
    solved = []
    solve = with_sample.solve
    monkeypatch.setattr(with_sample, "solve", lambda *arguments: solved.append(arguments) or solve(*arguments))
    fit = train_on_sample(scene, labels)
    held_out = cleaned_held_out_classes(fit, map_scene(fit.classifier, scene.cube, None).ids)

    rows, centre_rows, settings, *others = solved[0]
    refitted = []
    for position in fit.positions:
        is_kept = (rows.positions != position).any(axis=1)
        is_centre_kept = is_kept[centre_rows]
        kernel = replace(settings.kernel, centres=settings.kernel.centres[is_centre_kept])
        place_kernel = replace(settings.place.kernel, centres=settings.place.kernel.centres[is_centre_kept])
        same = replace(settings, kernel=kernel, place=replace(settings.place, kernel=place_kernel))
        model = solve(rows[is_kept], np.cumsum(is_kept)[centre_rows[is_centre_kept]] - 1, same, *others).model
        refitted.append(map_scene(replace(fit.classifier, model=model), scene.cube, None).ids[tuple(position)] - 1)
    assert np.mean(refitted == held_out) >= 0.98
    assert (held_out + 1 != TRUTH[tuple(fit.positions.T)]).any()  # or any map would pass


def test_the_closed_form_is_the_gaussian_process_with_its_noise(monkeypatch):
    solved = []
    solve = with_sample.solve
    monkeypatch.setattr(with_sample, "solve", lambda *arguments: solved.append(arguments) or solve(*arguments))
    hsimap.classify("scene.tif", LABELS, sample="sample.gpkg")
    rows, _, settings, *_ = solved[0]
    fit = solve(*solved[0])
    gram = replace(settings.kernel, centres=rows.views[:, settings.kernel.views]).gram()
    gram += replace(settings.place.kernel, centres=settings.place.cells_of(rows.positions)[:, None]).gram()
    is_label = ~rows.in_sample
    noise = np.diag(settings.ridge + 0.7 * is_label) + 0.7 * (np.equal.outer(rows.groups, rows.groups) & is_label)
    expected = gram @ np.linalg.solve(gram + noise, np.eye(3)[rows.classes])
    assert_allclose(fit.near.kernel_rows @ fit.near.coefficients, expected, atol=0.02)


@pytest.mark.parametrize("options", [{}, FOREST])
def test_on_noise_with_random_answers_the_measured_accuracy_is_chance(options):
    measured = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        scene = write_tiff(Path("noise.tif"), gaussian_filter(rng.normal(size=(36, 48, 8)), (3, 3, 0)))
        truth = rng.integers(1, 4, (36, 48))
        sample = answered("first", f"noise{seed}.gpkg", 240, lambda *at, truth=truth: truth[at], seed)
        measured.append(hsimap.classify(scene, LABELS, sample=sample, **options).accuracy.overall)
    assert np.mean(measured) == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize("method", ["svm", "forest@trees=10", "position", "pca:3+context"])
def test_every_kind_of_method_is_measured(method):
    assert_measured(hsimap.classify("scene.tif", LABELS, method, sample="sample.gpkg", min_area="4px"))


@pytest.mark.parametrize("stack", [None, TRUTH + np.random.default_rng(0).normal(0, 1, TRUTH.shape)])
def test_points_that_lie_far_apart_train_on_the_narrow_views_alone(monkeypatch, stack):
    monkeypatch.setattr("hsimap.methods.context.learner._SPARSE_SPACING", 1)
    cube = hsimap.open_cube("scene.tif", stack=None if stack is None else write_tiff(Path("height.tif"), stack))
    result = hsimap.classify(cube, LABELS, sample="sample.gpkg", min_area="4px")
    assert result.classifier.model.reach < 20
    assert_measured(result)


def test_a_classifier_of_ones_own_is_measured():
    from sklearn.neighbors import KNeighborsClassifier

    assert_measured(hsimap.classify("scene.tif", LABELS, KNeighborsClassifier(1), sample="sample.gpkg"))


def test_a_network_says_how_many_fits_it_needs(caplog):
    pytest.importorskip("torch")
    settings = {"steps": 2, "patch": 3}
    assert (
        hsimap.classify("scene.tif", LABELS, "sdln-lite", settings=settings, sample="sample.gpkg").areas.held_out == 120
    )
    assert "trained 6 times" in caplog.records[0].message


@pytest.mark.parametrize("options", [{}, FOREST])
def test_it_works_on_a_stacked_mosaic_with_a_merge_an_area_and_a_minimum_area(options):
    height = write_tiff(Path("height.tif"), (TRUTH == 2) + np.random.default_rng(0).normal(0, 1, TRUTH.shape))
    lines = []
    for seed, left in enumerate([0, 18]):
        transform = Affine(30, 0, NORTH_UP.c + 30 * left, 0, -30, NORTH_UP.f)
        values = fields(noise=3.0, seed=seed)[0][:, left : left + 30]
        lines.append(hsimap.open_cube(write_tiff(Path(f"line{seed}.tif"), values, transform), stack=height))
    area = np.indices(TRUTH.shape)[0] < 30
    finishing = {"merge": {"both": ["1", "3"]}, "area": area, "min_area": "4px"}
    result = hsimap.classify(lines, LABELS, sample="sample.gpkg", **finishing, **options)
    assert_measured(result, np.where(TRUTH == 3, 1, TRUTH))
    assert [entry.name for entry in result.areas.classes] == ["both", "2"]
    assert result.areas.outside > 0


def test_assess_gives_the_same_figures_and_takes_further_answers():
    answered("first", "half.gpkg", answer=lambda *at: TRUTH[at] if sum(at) % 2 else None)
    final = hsimap.classify("scene.tif", LABELS, sample="half.gpkg")
    folder = final.save("final")
    for source in final, folder:
        again = hsimap.assess(source, "half.gpkg")
        assert again.overall_interval == final.accuracy.overall_interval
        assert again.classes == final.areas.classes

    complete = hsimap.assess(folder, "sample.gpkg")
    assert complete.answered == 120
    assert complete.held_out == final.areas.answered
    hsimap.sample(folder, 200, extend="sample.gpkg").save("sample.gpkg")
    fill_in(Path("sample.gpkg"), "reference", lambda *at: TRUTH[at])
    assert np.ptp(hsimap.assess(folder, "sample.gpkg").overall_interval) < np.ptp(complete.overall_interval)
    assert_measured(hsimap.classify("scene.tif", LABELS, sample="sample.gpkg"))


def test_a_sample_that_is_extended_to_a_margin_reaches_it():
    final = hsimap.classify("scene.tif", LABELS, sample="sample.gpkg", **FOREST)
    hsimap.sample(final, margin=6, extend="sample.gpkg").save("sample.gpkg")
    fill_in(Path("sample.gpkg"), "reference", lambda *at: TRUTH[at])
    extended = hsimap.classify("scene.tif", LABELS, sample="sample.gpkg", **FOREST)
    assert 0.1 < np.ptp(extended.accuracy.overall_interval) <= 0.121


def test_any_other_map_that_the_sample_trained_is_refused():
    final = hsimap.classify("scene.tif", LABELS, sample="sample.gpkg")
    edited = replace(final, map=np.where(final.map == 3, 1, final.map).astype("u1"))
    shutil.copy(edited.save("copy") / "map.tif", final.save("edited"))
    for other in hsimap.predict(final, "scene.tif"), "edited":
        with pytest.raises(hsimap.InputError, match="training labels too"):
            hsimap.assess(other, "sample.gpkg")


def test_a_class_that_only_the_sample_has_is_learned_and_one_with_a_single_point_is_missed():
    lone = tuple(hsimap.sample("first", 120).positions[0])
    answered("first", "new.gpkg", answer=lambda *at: "lake" if at[0] > 23 else "rock" if at == lone else TRUTH[at])
    result = hsimap.classify("scene.tif", LABELS, sample="new.gpkg")
    by_name = {entry.name: entry for entry in result.classes}
    assert np.mean(result.map[26:] == by_name["lake"].id) > 0.8
    assert lone[0] > 23 or by_name["rock"].recall == 0


def test_the_first_maps_accuracy_is_left_out_once_its_classes_have_other_names():
    answered("first", "renamed.gpkg", answer=lambda *at: 7 if TRUTH[at] == 3 else TRUTH[at])
    result = hsimap.classify("scene.tif", np.where(LABELS == 3, 7, LABELS), sample="renamed.gpkg")
    assert result.accuracy.is_measured
    assert result.accuracy.before_sample is None


def test_a_label_under_a_point_or_the_sample_as_labels_gives_no_advantage():
    points = np.zeros_like(LABELS)
    at = tuple(hsimap.sample("first", 120).positions.T)
    points[at] = TRUTH[at]
    around = hsimap.open_labels("sample.gpkg", "scene.tif", point_radius=45)
    figures = [hsimap.classify("scene.tif", labels, sample="sample.gpkg", **FOREST) for labels in (points, around)]
    assert figures[0].accuracy.overall == figures[1].accuracy.overall
    assert_measured(figures[0])


def test_large_polygons_train_with_few_pixels():
    result = hsimap.classify("scene.tif", squares(TRUTH, 9), sample="sample.gpkg")
    assert sum(entry.labelled_pixels for entry in result.classes) <= 120 + 12 * 8


def test_a_stratum_with_one_answer_is_pooled_and_a_large_one_without_any_gives_no_figure():
    first = hsimap.open_result("first").map
    only = next(tuple(at) for at in hsimap.sample("first", 120).positions if first[tuple(at)] == 2)
    answered("first", "one.gpkg", answer=lambda *at: TRUTH[at] if first[at] != 2 or at == only else None)
    pooled = hsimap.classify("scene.tif", LABELS, sample="one.gpkg", zones="zones.gpkg")
    assert pooled.accuracy.is_measured
    assert any("pooled" in note for note in pooled.notes)

    answered("first", "none.gpkg", answer=lambda *at: TRUTH[at] if first[at] != 2 else None)
    unmeasured = hsimap.classify("scene.tif", LABELS, sample="none.gpkg")
    assert unmeasured.accuracy.overall is None
    assert "too few" in repr(unmeasured)


def test_a_sample_that_was_saved_as_csv_gives_the_same_map_and_figure(run):
    table = saved_as_csv(Path("sample.gpkg"))
    assert run("classify", "scene.tif", "labels.tif", "--sample", table, "--crs", "EPSG:32633", "--out", "csv")[0] == 0
    from_csv = hsimap.open_result("csv")
    result = hsimap.classify("scene.tif", LABELS, sample="sample.gpkg")
    assert_array_equal(from_csv.map, result.map)
    assert from_csv.accuracy.overall == pytest.approx(result.accuracy.overall, abs=1e-3)
    assert hsimap.assess("csv", table, crs="EPSG:32633").overall == pytest.approx(from_csv.accuracy.overall)


@pytest.mark.parametrize("argument", ["sample", "test"])
def test_a_sample_of_an_area_in_another_format_needs_that_area(argument):
    stripes = np.broadcast_to(np.arange(48) % 4 < 2, TRUTH.shape)  # its points still reach every edge
    first = hsimap.classify("scene.tif", LABELS, area=stripes)
    hsimap.sample(first, 100).save("part.gpkg")
    hsimap.sample(first, 120, extend="part.gpkg").save("part.gpkg")
    fill_in(Path("part.gpkg"), "reference", lambda *at: TRUTH[at])
    table = hsimap.open_labels(saved_as_csv(Path("part.gpkg")), "scene.tif", crs="EPSG:32633")
    with pytest.raises(hsimap.InputError, match="drawn from 864 pixels"):
        hsimap.classify("scene.tif", LABELS, **FOREST, **{argument: table})
    from_csv = hsimap.classify("scene.tif", LABELS, area=stripes, **FOREST, **{argument: table})
    assert from_csv.areas.total_ha == pytest.approx(hsimap.assess(first, "part.gpkg").total_ha)


@pytest.mark.parametrize("cell", ["1234567", "1234567.0", "1,234,567", "1.234.567", "1 234 567"])
def test_a_spreadsheet_may_format_the_sampled_pixels(cell):
    Path("one.csv").write_text(f'row;column;reference;stratum;weight;population\n3;4;1;1;1;"{cell}"\n')
    assert hsimap.open_labels("one.csv", "scene.tif").population == 1234567


def test_a_few_held_out_errors_do_not_rule_out_a_perfect_class():
    clean = write_tiff(Path("clean.tif"), fields(noise=0.1)[0])
    slip = tuple(hsimap.sample("first", 120).positions[0])
    answered("first", "slip.gpkg", answer=lambda *at: TRUTH[at] % 3 + 1 if at == slip else TRUTH[at])
    classes = hsimap.classify(clean, LABELS, sample="slip.gpkg").areas.classes
    assert min(entry.users_accuracy for entry in classes) < 1
    assert min(entry.users_accuracy_interval[1] for entry in classes) == 1
    assert min(entry.producers_accuracy_interval[1] for entry in classes) == 1


def test_ids_are_refused_where_the_sample_has_lost_their_names():
    names = {1: "corn", 2: "grass", 3: "wood"}
    rows, columns = np.nonzero(LABELS)
    points = [on_map(shapely.Point(column + 0.5, row + 0.5)) for row, column in zip(rows, columns, strict=True)]
    labels = write_vector(Path("named.gpkg"), points, crop=[names[value] for value in LABELS[rows, columns]])
    first = hsimap.classify("scene.tif", labels, field="crop")
    answered(first, "mixed.gpkg", answer=lambda *at: TRUTH[at] if at[0] < 6 else names[TRUTH[at]])
    assert len(hsimap.classify("scene.tif", labels, field="crop", sample="mixed.gpkg").classes) == 3
    table = hsimap.open_labels(saved_as_csv(Path("mixed.gpkg")), "scene.tif", crs="EPSG:32633")
    with pytest.raises(hsimap.InputError, match="answers that are numbers"):
        hsimap.classify("scene.tif", labels, field="crop", sample=table)


def test_coarser_answers_without_a_merge_give_no_accuracy_of_the_first_map():
    answered("first", "coarse.gpkg", answer=lambda *at: "crop" if TRUTH[at] < 3 else TRUTH[at])
    assert hsimap.classify("scene.tif", LABELS, sample="coarse.gpkg").accuracy.before_sample is None


def test_assess_keeps_the_zones_that_the_same_answers_corrected():
    final = hsimap.classify("scene.tif", LABELS, sample="sample.gpkg", zones="zones.gpkg").save("final")
    corrected = (final / "zones.csv").read_bytes()
    hsimap.assess(final, "sample.gpkg").save(final, overwrite=True)
    assert (final / "zones.csv").read_bytes() == corrected

    other = hsimap.assess(final, answered(final, "fresh.gpkg"))
    assert not other.zones
    assert any("not corrected" in note for note in other.notes)


def test_a_fresh_sample_of_a_trained_map_does_not_repeat_its_points():
    clean = write_tiff(Path("clean.tif"), fields(noise=0.1)[0])  # both maps are then nearly the same
    answered(hsimap.classify(clean, LABELS), "trained.gpkg", count=60)
    final = hsimap.classify(clean, LABELS, sample="trained.gpkg")
    fresh = set(map(tuple, hsimap.sample(final, 60).positions))
    assert len(fresh & set(map(tuple, final.provenance.trained_sample.positions))) <= 6


def test_the_report_names_the_sample_as_it_was_given_and_counts_the_missing_answers():
    answered("first", "part.gpkg", answer=lambda *at: "?" if at[0] < 6 else TRUTH[at])
    result = hsimap.classify("scene.tif", LABELS, sample="part.gpkg")
    final = result.save("final")
    assert str(Path.cwd()) not in (final / "report.json").read_text("utf-8")
    assert f"Another {result.areas.empty} points had no answer" in (final / "review.html").read_text("utf-8")


def test_two_samples_or_an_unanswered_one_are_refused(run):
    twice = "--sample", "sample.gpkg", "--sample", "sample.gpkg"
    status, _, error = run("classify", "scene.tif", "labels.tif", *twice, "--out", "final")
    assert status != 0
    assert "Give one --sample" in error
    with pytest.raises(hsimap.InputError, match="no answers yet"):
        hsimap.classify("scene.tif", LABELS, sample=hsimap.sample("first", 60))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_sample_of_an_earlier_release_trains_and_measures(run, release):
    old = Path(shutil.copytree(STORED / "releases" / release, "old"))
    inputs = old / "field data/scene.tif", old / "field data/labels.csv", "--field", "crop", "--crs", "EPSG:32633"
    assert run("classify", *inputs, "--sample", old / "sample.gpkg", "--out", "final")[0] == 0
    accuracy = hsimap.open_result("final").accuracy
    assert accuracy.before_sample == pytest.approx(json.loads((old / "areas/assessment.json").read_bytes())["overall"])
    assert accuracy.overall > accuracy.before_sample


def test_a_stored_result_that_a_sample_trained_keeps_its_map_and_its_figures():
    stored = STORED / "3" / "trained"
    result = hsimap.open_result(stored)
    assert hsimap.assess(stored, STORED / "3" / "sample.gpkg").overall_interval == result.accuracy.overall_interval
    assert_array_equal(hsimap.predict(stored, STORED / "releases/0.2.0/field data/scene.tif").map, result.map)


def test_what_is_no_sample_or_has_other_classes_is_refused():
    with pytest.raises(hsimap.InputError, match="no random sample"):
        hsimap.classify("scene.tif", LABELS, sample=TRUTH)
    with pytest.raises(hsimap.InputError, match="either sample= or test="):
        hsimap.classify("scene.tif", LABELS, sample="sample.gpkg", test=TRUTH)
    with pytest.raises(hsimap.InputError, match="does not know: 3"):
        hsimap.classify("scene.tif", np.where(LABELS == 3, 7, LABELS), sample="sample.gpkg")
