"""Degenerate inputs and rare states, which ordinary runs never meet."""

import os
import time
from pathlib import Path

import numpy as np
import pytest
from affine import Affine
from factories import NORTH_UP, fields, write_tiff
from numpy.testing import assert_array_equal

from hsimap import InputError, open_cube
from hsimap.accuracy.distance_matching import NO_FOLD, packed_folds
from hsimap.app.scene.basemap import open_basemap
from hsimap.app.scene.growing import FieldGrower
from hsimap.app.scene.imagery import TILE_SIDE
from hsimap.core.scene_sample import sample_scene
from hsimap.features.parameters import choose_dims
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged
from hsimap.io.rasters.gdal import open_gdal
from hsimap.io.stacks.band_files import join_bands
from hsimap.io.styles import raster_style, vector_style
from hsimap.io.text_tables import read_rows
from hsimap.model.landmarks import Landmarks


def finer(times):
    return Affine(NORTH_UP.a / times, 0, NORTH_UP.c, 0, NORTH_UP.e / times, NORTH_UP.f)


@pytest.mark.parametrize("asked", [None, 3])
def test_spectra_of_rank_zero_are_refused_without_advice_to_ask_for_no_features(asked):
    with pytest.raises(InputError, match="nothing to reduce"):
        choose_dims(asked, 0, np.ones((5, 4)))


def test_a_constant_scene_is_refused_before_fields_are_grown():
    cube = open_cube(np.full((12, 12, 4), 0.3, "f4"))
    with pytest.raises(InputError, match="same spectrum"):
        FieldGrower(cube, sample_scene(cube, seed=0))


def test_a_nan_in_a_band_does_not_let_its_nodata_value_into_the_resampling(tmp_path):
    coarse = np.full((6, 6), 5, "f4")
    coarse[0, 0] = np.nan
    coarse[3, 3] = -1
    files = [
        write_tiff(tmp_path / "fine.tif", np.ones((12, 12), "f4"), finer(2)),
        write_tiff(tmp_path / "coarse.tif", coarse, nodata=-1),
    ]
    raster = join_bands("scene", [open_gdal(file) for file in files], ["fine", "coarse"])
    resampled = raster.read(raster.grid.window)[..., 1]
    assert np.isnan(resampled[6:8, 6:8]).all()
    assert resampled[~np.isnan(resampled)] == pytest.approx(5)


@pytest.mark.parametrize("is_still_written", [True, False])
def test_the_old_draft_of_another_run_is_kept_only_while_it_is_written_to(tmp_path, monkeypatch, is_still_written):
    other_draft = tmp_path / "out.partial" / "new-01234567"
    other_draft.mkdir(parents=True)
    other_file = other_draft / "map.txt"
    other_file.write_text("half")
    an_hour_ago = time.time() - 3600
    for path in other_file, other_draft:
        os.utime(path, (an_hour_ago, an_hour_ago))
    monkeypatch.setattr("hsimap.io.outputs.staging._STARTED", time.time() - 60)

    with staged(Output("result", tmp_path / "out", ["map.txt"], lambda _: True), overwrite=False) as draft:
        (draft / "map.txt").write_text("whole")
        if is_still_written:
            other_file.write_text("half and more")
    assert other_file.exists() == is_still_written


def test_a_basemap_is_stretched_even_if_a_coarse_look_finds_no_data(tmp_path):
    cube = open_cube(write_tiff(tmp_path / "cube.tif", fields(rows=32, columns=32)[0]))
    side = 8 * TILE_SIDE
    reflectance = np.full((side, side), np.nan, "f4")
    reflectance[0, :100] = np.linspace(0.1, 0.4, 100)  # a coarse reading skips the first row
    basemap = open_basemap(write_tiff(tmp_path / "photo.tif", reflectance, finer(side / 32), compress="deflate"), cube)
    tile = basemap.draw(basemap.finest, 0, 0)
    assert_array_equal(tile[0, [0, 99]], [[0, 0, 0, 255], [255, 255, 255, 255]])


def test_the_first_label_gets_a_fold_however_much_it_leaves_out():
    left_out = np.ones((6, 6), bool)
    fold_of, _ = packed_folds(left_out, np.array([4]), np.arange(6) % 2, fold_count=1, min_training_share=0.7)
    assert fold_of[4] != NO_FOLD


CROP_STYLE = (
    '<qgis><renderer-v2 type="categorizedSymbol" attr="crop">'
    '<categories><category value="1" label="wheat"/></categories></renderer-v2></qgis>'
)


def test_a_damaged_style_of_something_else_is_passed_over(tmp_path):
    (tmp_path / "x.other.qml").write_text("<qgis")
    assert raster_style(tmp_path / "x.tif") == ({}, "")
    assert vector_style(tmp_path / "x.shp", None, "crop") == ({}, "")
    (tmp_path / "x.summer crops.qml").write_text(CROP_STYLE)
    assert vector_style(tmp_path / "x.shp", None, "crop")[1] == "x.summer crops.qml"


@pytest.mark.parametrize("name", ["x.qml", "x.shp.qml", "x.crop.qml"])
def test_a_damaged_style_that_is_named_for_the_labels_is_refused(tmp_path, name):
    (tmp_path / name).write_text("<qgis")
    with pytest.raises(InputError, match=name):
        vector_style(tmp_path / "x.shp", None, "crop")


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize("row", ['1,1,"a', '1,5" pipe,"a'])
def test_an_unclosed_quote_never_swallows_rows(row, ending):
    with pytest.raises(InputError, match=r"line 2 .* never closed"):
        read_rows(Path("x.csv"), f"row,col,c\n{row}\n2,5,b{ending}", 0, ",")


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize("cell", ['"b\nc"', '"b\n"', '"b'])
def test_a_quoted_cell_that_swallows_no_row_is_read(cell, ending):
    assert read_rows(Path("x.csv"), f"row,col,c\n1,1,a\n2,5,{cell}{ending}", 0, ",").lines == [2, 3]


@pytest.mark.parametrize("top", [2, 4, 6, 8])
def test_the_georeference_places_a_part_of_a_scene_that_repeats_itself(tmp_path, top):
    values = np.tile(np.random.default_rng(0).uniform(0.1, 0.5, (2, 6, 8)).astype("f4"), (6, 1, 1))
    scene = open_cube(write_tiff(tmp_path / "scene.tif", values))
    pixels = scene.grid.window.positions().reshape(-1, 2)
    landmarks = Landmarks.of(scene.grid, pixels, np.arange(len(pixels)), values.reshape(-1, 8))
    shifted = Affine(NORTH_UP.a, 0, NORTH_UP.c, 0, NORTH_UP.e, NORTH_UP.f + top * NORTH_UP.e)
    part = open_cube(write_tiff(tmp_path / "part.tif", values[top : top + 4], shifted))
    assert landmarks.corner_of(part) == (top, 0)
