"""Change between two dates, on scenes whose changes are known."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from factories import NORTH_UP, UTM, fields, fill_in, squares, write_tiff, write_vector
from scipy import ndimage

import hsimap
from hsimap.io.outputs.layer_form import read_styles
from hsimap.mapping.mapped_window import MappedWindow, encode_gaps
from hsimap.results.other_maps import restyled
from hsimap.workflows.change_detection.later_classes import later_classes
from hsimap.workflows.exporting.printed_map import Content

WEST, NORTH = NORTH_UP.c, NORTH_UP.f
NAMES = {1: "forest", 2: "grass", 3: "water", 4: "built"}
#: Where each patch lies, with its later class. They are forest to grass twice, forest to water, and grass to forest.
PATCHES = [(np.s_[1:4, 1:4], 2), (np.s_[1:4, 37:46], 2), (np.s_[13:16, 13:16], 3), (np.s_[1:4, 14:20], 1)]
#: Those that `fields` gives its classes, and one more.
SPECTRA = 5 + np.random.default_rng(0).normal(size=(5, 12))
EARLIER, TRUTH = fields(noise=0.1)
LABELS = squares(TRUTH)


def later_truth(patches=PATCHES):
    truth = TRUTH.copy()
    for place, class_id in patches:
        truth[place] = class_id
    return truth


def later_cube(truth):
    """The same ground with a gain, an offset and noise of its own."""
    values = SPECTRA[truth]
    noise = np.random.default_rng(1).normal(0, 0.1, values.shape)
    return ((values + noise) * np.linspace(900, 1400, 12) + 500).astype(np.float32)


def placed(values, transform=NORTH_UP):
    return hsimap.open_cube(values, transform=transform, crs=UTM)


def named(ids):
    labels = hsimap.open_labels(ids, placed(EARLIER))
    return replace(labels, legend=tuple(replace(entry, name=NAMES[entry.id]) for entry in labels.legend))


def names_on(result):
    names = np.full(max(entry.id for entry in result.classes) + 1, "", object)
    for entry in result.classes:
        names[entry.id] = entry.name
    return names[result.map]


def true_names(later):
    return np.vectorize(lambda a, b: NAMES[a] if a == b else f"{NAMES[a]} to {NAMES[b]}")(TRUTH, later)


def mapped(later, labels=LABELS, **options):
    return hsimap.change(placed(EARLIER), placed(later_cube(later)), named(labels), **options)


def textured(seed=0, trend=0):
    """Ground with edges everywhere, as real ground has, and labels of its darker and brighter halves."""
    rng = np.random.default_rng(seed)
    sources = ndimage.gaussian_filter(rng.normal(size=(60, 60, 3)), (1, 1, 0))
    sources[..., 0] += np.linspace(-trend, trend, 60)
    labels = (1 + (sources[..., 0] > 0)) * (rng.random((60, 60)) < 0.03)
    return 5 + sources @ rng.normal(size=(3, 5)) + rng.normal(0, 0.02, (60, 60, 5)), labels


@pytest.fixture(scope="module")
def result():
    return mapped(later_truth())


def test_each_patch_gets_its_transition_and_nothing_else_changes(result):
    assert np.array_equal(result.changed, later_truth() != TRUTH)
    assert np.array_equal(names_on(result), true_names(later_truth()))
    assert np.array_equal(result.change.earlier, TRUTH)
    assert np.array_equal(result.change.later, later_truth())


def test_the_table_has_the_hectares_from_each_class_to_each(result):
    hectares = {row.name: row.hectares for row in result.change.table if row.earlier != row.later}
    assert hectares == pytest.approx({"forest to grass": 3.24, "forest to water": 0.81, "grass to forest": 1.62})


def test_a_doubtful_pixel_follows_its_changed_neighbours_and_not_its_unchanged_ones(result):
    scores = np.tile(np.float32([0, 0, 1]), (5, 5, 1))
    scores[1:3, 1:3] = 0, 1, 0
    scores[1, 1] = 0, 0.4, 0.6
    has_altered = scores[..., 1] > 0
    winners = scores.argmax(axis=2)
    ids = winners + 1
    later = MappedWindow(hsimap.Window(0, 0, 5, 5), ids, ids, ids, ids, gap_codes=encode_gaps(scores, winners))
    assert (later_classes(np.ones((5, 5), int), later, result.change.legend, has_altered) == 2 * has_altered).all()


def test_no_accuracy_is_claimed(result):
    assert result.accuracy.overall is None
    assert (result.confidence == 255).all()


def test_changes_are_darker_than_all_unchanged_ground(result):
    brightness = {entry.id: sum(entry.rgb) for entry in result.legend}
    assert max(brightness[class_id] for class_id in result.change.members) < min(brightness[i] for i in (1, 2, 3))


def test_a_scene_against_itself_changes_nowhere(tmp_path):
    same = hsimap.change(EARLIER, EARLIER, LABELS)
    assert not (same.change.magnitude > same.change.threshold).any()
    assert not hsimap.open_result(same.save(tmp_path)).changed.any()


def test_tiles_change_nothing(result):
    tiled = mapped(later_truth(), tile=17)
    assert np.array_equal(tiled.map, result.map)
    assert tiled.change.magnitude == pytest.approx(result.change.magnitude, rel=1e-4)


def test_the_later_date_may_have_other_bands_and_a_finer_grid_that_covers_a_part(result):
    finer = later_cube(later_truth())[:, :40, 1::2].repeat(2, axis=0).repeat(2, axis=1)
    other = hsimap.change(placed(EARLIER), placed(finer, Affine(15, 0, WEST, 0, -15, NORTH)), LABELS)
    assert np.mean(other.changed[:, :40] == result.changed[:, :40]) > 0.995
    assert not other.map[:, 40:].any()


def test_a_gap_on_either_date_is_unmapped():
    earlier, later = EARLIER.copy(), later_cube(later_truth())
    earlier[20:24, :8] = np.nan
    later[:12, :12] = np.nan
    is_gap = np.isnan(earlier + later)[..., 0]
    clouded = hsimap.change(earlier, later, LABELS)
    assert np.array_equal(clouded.map == 0, is_gap)
    assert np.array_equal(clouded.change.earlier == 0, is_gap)
    assert np.array_equal(np.isnan(clouded.change.magnitude), is_gap)


def test_labels_of_the_later_date_add_a_class():
    later = later_truth([(np.s_[0:5, 0:10], 4), (np.s_[24:28, 12:20], 4)])
    later_labels = np.zeros_like(TRUTH)
    later_labels[1:4, 1:5] = 4
    assert np.array_equal(names_on(mapped(later, later_labels=named(later_labels))), true_names(later))


def test_half_of_the_scene_may_change():
    later = TRUTH.copy()
    later[:18] = TRUTH[:18] % 3 + 1
    assert np.mean(names_on(mapped(later)) == true_names(later)) > 0.99


def test_labels_may_all_lie_on_changed_ground():
    later = TRUTH.copy()
    later[4:9] = TRUTH[4:9] % 3 + 1
    labels = LABELS * (later != TRUTH)
    assert np.mean(names_on(mapped(later, labels)) == true_names(later)) > 0.99


def test_a_sea_does_not_make_the_land_count_as_changed():
    earlier, labels = textured()
    rng = np.random.default_rng(0)
    later = earlier + rng.normal(0, 0.05, earlier.shape)
    for date in earlier, later:
        date[:36] = rng.normal(3, 0.003, date[:36].shape)
    labels[:36] = 3 * (labels[:36] > 0)
    change = hsimap.change(earlier, later, labels, "position").change
    assert np.mean(change.magnitude[36:] > change.threshold) < 0.01


@pytest.fixture(scope="module")
def cleaned():
    later = later_truth([*PATCHES, (np.s_[2:3, 40:42], 1)])  # a remnant inside a large change
    return mapped(later, min_area="1ha")


def test_changes_below_the_minimum_area_are_left_out(cleaned):
    assert np.array_equal(names_on(cleaned), true_names(later_truth([PATCHES[1], PATCHES[3]])))


def test_a_shift_is_refused_with_its_size_and_a_small_one_is_a_caution():
    earlier, labels = textured()
    with pytest.raises(hsimap.InputError, match=r"misregistered.*3 pixels down and 4 pixels to the left"):
        hsimap.change(earlier, np.roll(earlier, (3, -4), (0, 1)), labels)
    notes = hsimap.change(earlier, np.roll(earlier, 1, 1), labels, "position").notes
    assert any("1 pixel to the right" in note for note in notes if note.level == "caution")
    assert hsimap.change(earlier, np.roll(earlier, 3, 0), labels, "position", aligned=True).map.all()


def test_an_image_that_is_upside_down_is_refused_although_it_shares_a_trend():
    earlier, labels = textured(trend=0.55)
    with pytest.raises(hsimap.InputError, match="nothing in common"):
        hsimap.change(earlier, earlier[::-1], labels)


def test_cubes_that_do_not_go_together_are_refused():
    with pytest.raises(hsimap.InputError, match="nothing in common"):
        hsimap.change(textured()[0], textured(seed=1)[0], textured()[1])
    with pytest.raises(hsimap.InputError, match="do not overlap"):
        hsimap.change(placed(EARLIER), placed(EARLIER, Affine(30, 0, WEST + 3000, 0, -30, NORTH)), LABELS)
    with pytest.raises(hsimap.InputError, match="30 rows"):
        hsimap.change(EARLIER, EARLIER[:30], LABELS)
    is_left = (np.arange(48) < 24)[:, None]
    with pytest.raises(hsimap.InputError, match="do not overlap"):
        hsimap.change(np.where(is_left, EARLIER, np.nan), np.where(is_left, np.nan, EARLIER), LABELS)


def test_a_saved_result_opens_whole(result, tmp_path):
    opened = hsimap.open_result(result.save(tmp_path))
    assert np.array_equal(opened.changed, result.changed)
    assert opened.change.table == result.change.table
    assert np.array_equal(opened.change.later, result.change.later)
    assert np.array_equal(opened.change.magnitude, result.change.magnitude)
    assert np.array_equal(hsimap.open_result(tmp_path / "map-earlier.tif").map, TRUTH)
    assert (
        opened.save(tmp_path / "copy").joinpath("report.html").read_bytes() == (tmp_path / "report.html").read_bytes()
    )


def test_an_edited_map_loses_its_table_and_its_changes_follow_the_edit(result, tmp_path):
    result.save(tmp_path)
    with rasterio.open(tmp_path / "map.tif", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        file.write(np.ones((1, 3, 3), np.uint8), window=((1, 4), (1, 4)))
    edited = hsimap.open_result(tmp_path)
    assert edited.changed.sum() == result.changed.sum() - 9
    assert not (edited.save(tmp_path / "copy") / "transitions.csv").exists()


def test_a_sample_offers_every_transition_and_measures_a_pooled_loss(result, tmp_path):
    truth = true_names(later_truth()).astype(object)
    truth[24:, :12][TRUTH[24:, :12] == 2] = "grass to water"  # which the map lacks
    path = hsimap.sample(result, 200).save(tmp_path / "sample.gpkg")
    assert 'value="grass to water"' in read_styles(path)[0]
    fill_in(path, "reference", lambda row, column: truth[row, column])
    missed = next(entry for entry in hsimap.assess(result, path).classes if entry.name == "grass to water")
    assert missed.area_ha_interval[0] < 144 * 0.09 < missed.area_ha_interval[1]

    pooled = mapped(later_truth(), transitions=0)
    assert np.array_equal(pooled.changed, result.changed)
    assert pooled.change.table[1].name == "forest to grass"
    areas = {entry.name: entry.area_ha for entry in hsimap.assess(pooled, path).classes}
    assert areas["forest to other classes"] == pytest.approx(45 * 0.09)


@pytest.fixture(scope="module")
def answered(result, tmp_path_factory):
    """A sample of the map of change, with the true answers."""
    path = hsimap.sample(result, 60).save(tmp_path_factory.mktemp("answered") / "sample.gpkg")
    truth = true_names(later_truth())
    fill_in(path, "reference", lambda *pixel: truth[pixel])
    return path


def test_a_sample_measures_a_later_map_that_lacks_one_of_its_transitions(cleaned, answered):
    assessment = hsimap.assess(cleaned, answered)
    missed = next(entry for entry in assessment.classes if entry.name == "forest to water")
    assert missed.area_ha == pytest.approx(0.81)
    assert [note.level for note in assessment.notes if "forest to water" in note] == ["note"]


def test_answers_for_two_dates_and_for_one_are_not_taken_for_each_other(result, answered, tmp_path):
    with pytest.raises(hsimap.InputError, match="transitions"):
        hsimap.classify(placed(EARLIER), named(LABELS), "position", sample=answered)
    one_date = hsimap.classify(placed(EARLIER), named(LABELS), "position")
    with pytest.raises(hsimap.InputError, match="transitions"):
        hsimap.assess(one_date, answered)
    path = hsimap.sample(one_date, 30).save(tmp_path / "sample.gpkg")
    fill_in(path, "reference", lambda *pixel: NAMES[TRUTH[pixel]])
    with pytest.raises(hsimap.InputError, match="one date"):
        hsimap.assess(result, path)


def test_a_renamed_class_is_offered_once_and_answers_to_the_name_of_the_dates(result, tmp_path):
    renamed = restyled(result, (replace(result.legend[0], name="stable forest"),))
    drawn = hsimap.sample(renamed, 30)
    assert drawn.choices == result.change.possible_classes
    truth = true_names(later_truth())
    fill_in(drawn.save(tmp_path / "sample.gpkg"), "reference", lambda *pixel: truth[pixel])
    assert hsimap.assess(renamed, tmp_path / "sample.gpkg").overall == pytest.approx(1)


def test_the_command_gives_a_result_for_sample_assess_and_export(run, tmp_path):
    write_tiff(tmp_path / "2019.tif", EARLIER)
    write_tiff(tmp_path / "2024.tif", later_cube(later_truth()))
    rows, columns = np.nonzero(LABELS)
    points = shapely.points(WEST + 30 * (columns + 0.5), NORTH - 30 * (rows + 0.5))
    write_vector(tmp_path / "labels.gpkg", points, cover=[NAMES[class_id] for class_id in LABELS[rows, columns]])
    write_vector(tmp_path / "zones.gpkg", [shapely.box(WEST, NORTH - 36 * 30, WEST + 48 * 30, NORTH)], name=["All"])
    command = "change", "2019.tif", "2024.tif", "labels.gpkg", "--field", "cover", "--out", "out", "--transitions", 1
    assert run(*command)[0] == 0
    assert run(*command)[0] == 2
    with (tmp_path / "out/transitions.csv").open(encoding="utf-8-sig") as file:
        hectares = {(row["from"], row["to"]): float(row["mapped_ha"]) for row in csv.DictReader(file)}
    assert hectares["forest", "water"] == 0.81

    status, advice, _ = run("sample", "out", "--count", 150, "--out", "sample.gpkg")
    assert status == 0
    assert "--sample" not in advice
    truth = true_names(later_truth())
    fill_in(tmp_path / "sample.gpkg", "reference", lambda *pixel: truth[pixel])
    assert "map of change" in run("assess", "out", "sample.gpkg", "--merge", "forest,grass=green")[2]
    assert run("assess", "out", "sample.gpkg", "--zones", "zones.gpkg", "--out", "out")[0] == 0
    report = json.loads((tmp_path / "out/report.json").read_bytes())
    assert report["accuracy"]["overall"] == 1
    assert report["areas"]["zones"][0]["area_ha"]["forest to grass"] == pytest.approx(3.24)
    assert re.search(r"What changed into what.*3\.2", (tmp_path / "out/report.html").read_text("utf-8"), re.DOTALL)
    legend = [entry.name for entry in Content.of(hsimap.open_result(tmp_path / "out")).legend.rows]
    assert legend[:2] == ["Changed", "forest to grass"]

    assert run("classify", "2019.tif", "labels.gpkg", "--method", "position", "--out", "out", "--overwrite")[0] == 0
    assert not (tmp_path / "out/magnitude.tif").exists()
