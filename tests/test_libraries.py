"""Spectral libraries, brought to the bands and the scale of a cube."""

import csv
import json
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
from factories import MAP_INFO, fields, squares, write_envi, write_field_polygons, write_tiff
from numpy.testing import assert_allclose

from hsimap import InputError, classify, inspect, join_labels, open_cube, open_labels, open_result, predict

CENTRES, FINE = np.arange(450, 950, 20.0), np.arange(400, 1000, 4.0)
CLASSES = ["maize", "water", "wheat"] * 2
TRUTH = fields()[1]


def spectra_at(nm):
    """Of the three classes. Over a band's width they are nearly straight, so averaging changes little."""
    return np.array([0.25 + 0.2 * np.tanh((nm - 720) / 150), 0.12 - nm / 10_000, 0.1 + nm / 4000])


EXPECTED = np.vstack([spectra_at(CENTRES)] * 2)
LIBRARY = np.vstack([spectra_at(FINE)] * 2)
CUBE = spectra_at(CENTRES)[TRUTH - 1] * np.random.default_rng(0).normal(1, 0.01, (*TRUTH.shape, len(CENTRES)))


def listed(items):
    return "{" + ", ".join(map(str, items)) + "}"


@pytest.fixture
def cube(tmp_path):
    return open_cube(write_envi(tmp_path / "cube.img", CUBE, wavelength=listed(CENTRES), map_info=MAP_INFO))


def write_rows(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def in_rows(folder, spectra=LIBRARY, centres=FINE, classes=CLASSES):
    rows = [[name, *spectrum] for name, spectrum in zip(classes, spectra, strict=True)]
    return write_rows(folder / "x.csv", [["class", *centres], *rows])


def write_sli(folder, spectra=LIBRARY, names=None, **entries):
    names = names or [f"{name} {1 + number // 3}" for number, name in enumerate(CLASSES)]
    about = {"file_type": "ENVI Spectral Library", "wavelength": listed(FINE / 1000), "spectra_names": listed(names)}
    write_envi(folder / "lib.sli", spectra[..., None], "bsq", ">f8", **about | entries)
    return folder / "lib.sli"


def assert_is_the_library(labels):
    assert len(labels) == 0
    assert [labels.legend[index].name for index in labels.library.classes] == CLASSES
    assert_allclose(labels.library.spectra, EXPECTED, atol=5e-4)


@pytest.mark.parametrize("scale", [1, 100, 1000, 10_000])
def test_an_envi_library_is_resampled_and_scaled_and_its_names_give_the_classes(tmp_path, cube, scale):
    path = write_sli(tmp_path, scale * LIBRARY)
    assert_is_the_library(open_labels(path, cube))
    assert len(open_labels(path.with_suffix(".hdr"), cube, "spectra names").legend) == 6
    assert_allclose(
        open_labels(path, open_cube(10_000 * CUBE, wavelengths=CENTRES)).library.spectra, 10_000 * EXPECTED, atol=5
    )


def test_its_table_is_matched_by_name_and_several_class_columns_need_a_choice(tmp_path, cube):
    path = write_sli(tmp_path, names=["s- 1", *"bcdef"])
    rows = [(name, crop, crop == "water") for name, crop in zip(["s, 1", *"bcdef"], CLASSES, strict=True)]
    table = write_rows(path.with_suffix(".csv"), [("spectra names", "crop", "wet"), *rows[::-1]], ";")
    with pytest.raises(InputError, match=r"field= .* crop .* wet"):
        open_labels(path, cube)
    for file in path, table:
        assert_is_the_library(open_labels(file, cube, "crop"))
    write_rows(table, [("spectra names", "crop"), *(row[:2] for row in rows[1:])])
    assert "skipped 1 of 6 spectra, which have no class (s- 1)" in " ".join(open_labels(path, cube, "other").notes)
    write_rows(table, [("crop",), *zip(CLASSES)])
    assert_is_the_library(open_labels(path, cube))
    write_rows(table, [("crop",), *zip(CLASSES[1:])])
    with pytest.raises(InputError, match="5 rows for 6 spectra"):
        open_labels(path, cube)


ROWS = [[name, *spectrum] for name, spectrum in zip(CLASSES, LIBRARY, strict=True)]
COLUMNS = np.c_[FINE, LIBRARY.T].tolist()
TABLES = {
    "rows": [["class", *FINE], *ROWS],
    "rows from R": [["", "Species", *(f"X{nm:g}" for nm in FINE)], *([n, *row] for n, row in enumerate(ROWS))],
    "rows with names": [
        ["name", "crop", *(f"{nm:g} nm" for nm in FINE)],
        *([f"s{n}", *row] for n, row in enumerate(ROWS)),
    ],
    "rows from pandas": [["", *FINE], *([name, *(10_000 * np.array(values))] for name, *values in ROWS)],
    "rows, falling": [["Title"], [], ["class", *FINE[::-1] / 1000], *([row[0], *row[:0:-1]] for row in ROWS)],
    "columns": [["Wavelength (nm)", *CLASSES], *COLUMNS],
    "columns from pandas": [
        ["", "wl", "fwhm", *CLASSES[:3], *(f"{name}.1" for name in CLASSES[:3])],
        *([n, row[0], 4, *row[1:]] for n, row in enumerate(COLUMNS)),
    ],
    "rows with a total": [["class", *FINE], *ROWS, ["Total", *LIBRARY.sum(0)], ["Mean:", *LIBRARY.mean(0)]],
    "rows with a total in Dutch": [["class", *FINE], *ROWS, ["Totaal", *LIBRARY.sum(0).round(4)]],
    "rows with exponents": [["class", *(f"{nm:.2e}" if nm % 5 else nm for nm in FINE)], *ROWS],
    "rows after many columns": [
        ["class", *(f"trait_{n}" for n in range(120)), *FINE],
        *([row[0], *["a"] * 120, *row[1:]] for row in ROWS),
    ],
    "rows with far places": [["Latitude", "Longitude", "class", *FINE], *([34.4, -119.8, *row] for row in ROWS)],
    "columns with totals": [
        ["wavelength", *CLASSES, "Sum"],
        *([*row, sum(row[1:])] for row in COLUMNS),
        ["Total", *range(100, 107)],
    ],
    "columns, wavelengths last": [[*CLASSES, "nm"], *([*row[1:], row[0]] for row in COLUMNS)],
    "columns with classes": [["wavelength", *range(501, 507)], ["class", *CLASSES], *COLUMNS],
}


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("decimal_sign", ".,")
def test_a_table_of_spectra_in_rows_or_columns(tmp_path, cube, layout, decimal_sign):
    rows = [
        [cell if isinstance(cell, str) else str(cell).replace(".", decimal_sign) for cell in row]
        for row in TABLES[layout]
    ]
    assert_is_the_library(open_labels(write_rows(tmp_path / "x.csv", rows, {".": ",", ",": ";"}[decimal_sign]), cube))


@pytest.mark.parametrize("separator", [" ", "\u202f", "'", ",", "."])
@pytest.mark.parametrize("in_columns", [False, True])
def test_wavelengths_may_group_their_thousands(tmp_path, separator, in_columns):
    centres = CENTRES + 300
    rows = [["wavelength", *(f"{nm:,.0f}".replace(",", separator) for nm in centres)]]
    rows += [[name, *spectrum] for name, spectrum in zip(CLASSES, EXPECTED, strict=True)]
    path = write_rows(tmp_path / "x.csv", zip(*rows, strict=True) if in_columns else rows, ";")
    assert_is_the_library(open_labels(path, open_cube(CUBE, wavelengths=centres)))


def test_classes_that_are_numbers_or_minerals_do_not_turn_the_table(tmp_path, cube):
    codes = [str(code) for code in range(311, 341)]
    by_code = open_labels(in_rows(tmp_path, np.tile(EXPECTED, (5, 1)), CENTRES, codes), cube)
    assert [entry.name for entry in by_code.legend] == codes
    minerals = ["microcline", "wavellite", "banded iron"]
    path = write_rows(tmp_path / "y.csv", [["wavelength", *minerals], *(row[:4] for row in COLUMNS)])
    assert open_labels(path, cube).library.names.tolist() == minerals


def test_a_column_of_channels_does_not_turn_a_table_that_is_headed_by_wavelengths(tmp_path, cube):
    rows = [[row[0], 1 + number, *row[1:]] for number, row in enumerate(ROWS)]
    path = write_rows(tmp_path / "x.csv", [["class", "channel", *FINE], *rows])
    assert_is_the_library(open_labels(path, cube, "class"))


@pytest.mark.parametrize(("heading", "count"), [("name", 6), ("class", 3)])
def test_a_column_of_replicates_is_not_taken_for_the_class(tmp_path, cube, heading, count):
    rows = [[row[0], 1 + number // 2, *row[1:]] for number, row in enumerate(ROWS[:count])]
    path = write_rows(tmp_path / "x.csv", [[heading, "replicate", *FINE], *rows])
    with pytest.raises(InputError, match=rf"field=.*{heading} \(maize.*replicate"):
        open_labels(path, cube)


def with_places(folder, columns):
    rows = [[400_015 + 30 * column, 5_799_985, *row] for column, row in zip(columns, ROWS, strict=True)]
    return write_rows(folder / "x.csv", [["x", "y", "class", *FINE], *rows])


def test_places_beside_spectra_are_used_if_all_lie_on_the_image(tmp_path, cube):
    path = with_places(tmp_path, range(6))
    assert len(open_labels(path, cube)) == 6
    assert_is_the_library(open_labels(path, cube, read_as="library"))


def test_it_is_asked_which_is_meant_if_only_some_places_do(tmp_path, cube):
    path = with_places(tmp_path, range(0, 60, 10))
    with pytest.raises(InputError, match=r"5 of the 6 .*read_as"):
        open_labels(path, cube)
    assert len(open_labels(path, cube, read_as="points")) == 5
    assert_is_the_library(open_labels(path, cube, read_as="library"))


def test_rows_and_columns_beside_spectra_may_be_plots_and_years_are_no_wavelengths(tmp_path, cube):
    plots = write_rows(tmp_path / "x.csv", [["row", "col", "class", *FINE], *([1, n, *ROWS[n]] for n in range(6))])
    with pytest.raises(InputError, match="read_as"):
        open_labels(plots, cube)
    years = write_rows(tmp_path / "y.csv", [["row", "col", 2022, 2023, 2024], [1, 1, *"aba"], [1, 5, *"bab"]])
    assert len(open_labels(years, cube, "2023")) == 2


def profiles():
    """As the EnMAP-Box writes them. One is from another sensor, and one has a bad band and a missing value."""
    found = [{"y": spectrum.tolist(), "x": FINE.tolist(), "xUnit": "nanometers"} for spectrum in LIBRARY]
    found[1] = {"y": spectra_at(FINE + 1)[1].tolist(), "x": ((FINE + 1) / 1000).tolist(), "xUnit": "μm"}
    found[2]["y"][50:52] = [9, None]
    found[2]["bbl"] = [int(band != 50) for band in range(len(FINE))]
    return found


@pytest.mark.parametrize("geometry", [None, {"type": "Point", "coordinates": [11.5, 48.1]}])
def test_the_profiles_of_the_enmap_box_in_geojson(tmp_path, cube, geometry):
    features = [
        {"type": "Feature", "geometry": geometry, "properties": {"name": name, "profiles": profile}}
        for name, profile in zip(CLASSES, profiles(), strict=True)
    ]
    path = tmp_path / "x.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert_is_the_library(open_labels(path, cube, "name"))
    assert open_labels(path, cube).files == (path,)


def geopackage_of(folder, cells):
    """A table without a geometry, whose profiles are these texts or bytes."""
    path = folder / "x.gpkg"
    pyogrio.raw.write(path, None, [np.array(CLASSES, object)], ["name"])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"ALTER TABLE x ADD profiles {'TEXT' if isinstance(cells[0], str) else 'BLOB'}")
        database.executemany("UPDATE x SET profiles = ? WHERE fid = ?", zip(cells, range(1, 7), strict=True))
    return path


@pytest.mark.parametrize("store", [str, str.encode])
def test_the_profiles_of_the_enmap_box_in_a_geopackage(tmp_path, cube, store):
    path = geopackage_of(tmp_path, [store(json.dumps(profile, indent=1)) for profile in profiles()])
    assert_is_the_library(open_labels(path, cube))


@pytest.mark.parametrize(("ending", "maker"), [("sed", "Spectral Evolution"), ("SIG", "SVC"), ("asd", "ASD")])
def test_the_files_of_a_field_spectrometer_are_named_as_such(tmp_path, cube, ending, maker):
    path = tmp_path / "field" / f"leaf.{ending}"
    path.parent.mkdir()
    path.write_text("400 0.1")
    for source in path, path.parent:
        with pytest.raises(InputError, match=f"{maker} field spectrometer.*Export"):
            open_labels(source, cube)


def test_a_sheet_and_bands_that_are_only_numbered(tmp_path, cube):
    header = ["class", *(f"B{number}" for number in range(1, 26))]
    pyogrio.raw.write(path := tmp_path / "x.xlsx", None, [np.array(CLASSES, object), *EXPECTED.T.copy()], header)
    assert_is_the_library(open_labels(path, cube))
    assert_allclose(open_labels(path, open_cube(CUBE, drop_bands=[2])).library.spectra, np.delete(EXPECTED, 1, 1), 1e-6)
    with pytest.raises(InputError, match="gives no wavelengths"):
        open_labels(in_rows(tmp_path), CUBE)


def test_a_fine_library_is_averaged_over_a_band_and_not_picked(tmp_path, cube):
    nm = np.arange(400, 1000.0)
    rippled = spectra_at(nm) + 0.01 * np.cos(np.pi * nm)
    assert_allclose(
        open_labels(in_rows(tmp_path, rippled, nm, CLASSES[:3]), cube).library.spectra, EXPECTED[:3], atol=5e-4
    )


def test_a_band_is_averaged_over_the_width_that_the_cube_states(tmp_path):
    nm = np.arange(400, 1000.0)
    with_line = spectra_at(nm) - 0.01 * (np.abs(nm - 690) <= 3)
    header = {"wavelength": listed(CENTRES), "fwhm": listed([2] * len(CENTRES))}
    narrow = write_envi(tmp_path / "cube.img", CUBE, **header)
    found = open_labels(in_rows(tmp_path, with_line, nm, CLASSES[:3]), narrow).library.spectra
    assert_allclose(found[:, CENTRES == 690], spectra_at(np.array([690])) - 0.01, atol=2e-4)


def test_gaps_are_not_bridged_and_a_spectrum_that_lacks_much_is_skipped(tmp_path, cube):
    spectra = LIBRARY.copy()
    spectra[0, 10], spectra[1, 40], spectra[5, 60:] = -1.23e34, -5, np.nan
    labels = open_labels(
        write_sli(tmp_path, spectra, data_ignore_value=-5, bbl=listed(1 * (np.abs(FINE - 700) > 30))), cube
    )
    assert np.delete(CENTRES, labels.library.bands).tolist() == [690, 710]
    assert len(labels.library) == 5
    assert_allclose(labels.library.spectra[:, labels.library.bands], EXPECTED[:5, labels.library.bands], atol=1e-3)
    assert "lack many bands (wheat 2)" in labels.notes[1]
    assert "lacks 690–710 nm" in labels.notes[3]


def test_an_odd_scale_is_measured_and_a_library_of_bright_things_keeps_its_own(tmp_path, cube):
    assert_allclose(open_labels(in_rows(tmp_path, 255 * LIBRARY), cube).library.spectra, EXPECTED, 0.03)
    lake = np.where(np.arange(36)[:, None, None] < 34, EXPECTED[1], CUBE)
    bright = open_labels(
        in_rows(tmp_path, 10_000 * LIBRARY[[0, 2]], classes="ab"), open_cube(lake, wavelengths=CENTRES)
    )
    assert_allclose(bright.library.spectra, EXPECTED[[0, 2]], atol=5e-4)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda folder: in_rows(folder, centres=FINE + 450), "covers 5 of the 25 bands"),
        (lambda folder: in_rows(folder, LIBRARY * np.exp(-(((FINE - 600) / 80) ** 2))), "resemble none"),
        (lambda folder: write_rows(folder / "x.csv", [["c", 500, 600, 700], ["a", 1, "2 %", 3]]), "line 2 .* at 600"),
        (lambda folder: write_rows(folder / "x.csv", [["c", 500, 600, 700], ["a", 990, "1,200", 3]]), "thousands"),
        (lambda folder: write_rows(folder / "x.csv", [["a", 500, 450, 700, 650], ["b", 1, 2, 3, 4]]), "needs a header"),
        (lambda folder: write_sli(folder, names=["a, b", *"bcdef"]), "6 spectra, and 7 names"),
        (lambda folder: write_sli(folder, lines=10**6), "the limit is"),
        (lambda folder: in_rows(folder, centres=[*FINE[:9], "43b", *FINE[10:]]), "'43b' .* 432"),
        (lambda folder: in_rows(folder, centres=["4O0", *FINE[1:]]), "'4O0'"),
        (lambda folder: in_rows(folder, centres=[*FINE[:-1], "9x9"]), "'9x9'"),
        (lambda folder: write_rows(folder / "x.csv", [["", *range(501, 507)], *COLUMNS]), "'wavelength'"),
        (lambda folder: geopackage_of(folder, [pickle.dumps(profile) for profile in profiles()]), "GeoJSON"),
        (lambda folder: write_sli(folder, lines=7), "shorter than its header"),
    ],
)
def test_a_library_that_does_not_fit_is_refused_with_its_cause(tmp_path, cube, write, cause):
    with pytest.raises(InputError, match=cause):
        open_labels(write(tmp_path), cube)


def test_reflectance_does_not_fit_radiance(tmp_path):
    cube = write_envi(tmp_path / "cube.img", CUBE, wavelength=listed(CENTRES), data_units="W/m2/sr/nm")
    with pytest.raises(InputError, match=r"holds reflectance, and .* radiance"):
        open_labels(write_sli(tmp_path, z_plot_titles="{Wavelength, Reflectance}"), cube)


def test_a_library_joins_polygons_and_is_inspected_but_tests_nothing(run, tmp_path, cube):
    polygons = open_labels(
        write_field_polygons(tmp_path / "fields.gpkg", TRUTH, ("wheat", "lake", "barley")), cube, "crop"
    )
    library = open_labels(write_sli(tmp_path), cube)
    for parts in [polygons, library, library], [library, polygons, library]:
        joined = join_labels(parts).without_empty_classes()
        assert len(joined) == 108
        assert [joined.legend[index].name for index in joined.library.classes] == CLASSES * 2
    assert inspect(cube, library).save_picture(tmp_path).exists()
    output = run(
        "inspect", "cube.img", "fields.gpkg", "--field", "crop", "--crs", 32633, "--labels", "lib.sli", "--json"
    )[1]
    counts = {entry["name"]: (entry["pixels"], entry["spectra"]) for entry in json.loads(output)["classes"]}
    assert counts == {"barley": (36, 0), "lake": (36, 0), "wheat": (36, 2), "maize": (0, 2), "water": (0, 2)}
    write_tiff(tmp_path / "map.tif", TRUTH.astype("u1"))
    for arguments in (
        ("classify", "cube.img", "lib.sli", "--method", "position", "--out", "result"),
        ("compare", "cube.img", "lib.sli", "--methods", "svm", "--out", "table"),
        ("classify", "cube.img", "fields.gpkg", "--field", "crop", "--test", "lib.sli", "--out", "result"),
        ("assess", "map.tif", "lib.sli"),
    ):
        assert "lib.sli is a spectral library" in run(*arguments)[2]


@pytest.mark.parametrize("count", [3, 6])
@pytest.mark.parametrize(
    ("method", "settings"), [("context", {}), ("pca:3+svm", {}), ("forest", {"brightness": "normalise"})]
)
def test_a_library_alone_maps_the_scene_with_no_estimate(tmp_path, cube, method, settings, count):
    library = in_rows(tmp_path, 10_000 * LIBRARY[:count], classes=CLASSES[:count])
    result = classify(cube, library, method, settings=settings)
    assert np.mean(result.map == TRUTH) > 0.99
    assert result.accuracy.overall is None
    assert (result.confidence == 255).all()
    assert "spectral library" in repr(result)
    assert "hsimap.sample" in repr(result)
    assert [entry.library_spectra for entry in result.classes] == [count // 3] * 3


def test_a_network_trains_on_a_library(tmp_path, cube):
    pytest.importorskip("torch")
    library = in_rows(tmp_path, np.tile(LIBRARY, (4, 1)), classes=CLASSES * 4)
    result = classify(cube, library, "sdln-lite", settings={"filters": 8, "patch": 5, "steps": 60, "features": 4})
    assert np.mean((result.map == TRUTH)[squares(TRUTH) > 0]) > 0.9


def test_a_short_library_uses_its_bands_and_its_result_is_saved_tested_and_used_again(run, tmp_path, cube):
    write_field_polygons(tmp_path / "fields.gpkg", TRUTH, CLASSES[:3])
    in_rows(tmp_path, LIBRARY[:, :100], FINE[:100])
    assert run("classify", "cube.img", "x.csv", "--out", "result")[0] == 0
    result = open_result("result")
    assert len(result.bands) == 18
    assert np.mean(result.map == TRUTH) > 0.99
    assert np.array_equal(predict("result", cube).map, result.map)
    assert "The training labels were 6 spectra of a library." in (tmp_path / "result" / "review.html").read_text()
    assert run("suggest", "result", "--out", "more.gpkg")[0] == 0
    tested = classify(cube, "x.csv", test=open_labels("fields.gpkg", cube, "crop"))
    assert tested.accuracy.overall == 1
    assert tested.save("tested").exists()


@pytest.mark.parametrize("method", ["context", "forest@trees=10"])
def test_a_library_adds_a_class_to_polygons_and_is_never_tested(tmp_path, cube, method):
    polygons = open_labels(write_field_polygons(tmp_path / "fields.gpkg", TRUTH, CLASSES[:3]), cube, "crop")
    polygons = polygons.select(polygons.classes != 1)
    result = classify(cube, join_labels([polygons, open_labels(write_sli(tmp_path), cube)]), method)
    assert np.mean(result.map == TRUTH) > 0.95
    assert result.accuracy.tested_pixels == len(polygons)
    assert result.accuracy.untested_classes == ("water",)


def test_a_height_that_the_library_lacks_is_left_out_with_a_caution(tmp_path, cube):
    stacked = open_cube(tmp_path / "cube.img", stack=[np.random.default_rng(0).random((*TRUTH.shape, 1))])
    result = classify(stacked, in_rows(tmp_path))
    assert np.mean(result.map == TRUTH) > 0.99
    assert any("does not use" in note for note in result.notes)
    assert np.array_equal(predict(result, cube).map, result.map)
