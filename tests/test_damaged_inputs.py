"""Absurd, hostile and mangled files give our own error, in little memory."""

import re
import tracemalloc
from contextlib import contextmanager, suppress

import h5py
import numpy as np
import pytest
import rasterio
from factories import MAP_INFO, NORTH_UP, coded, write_envi, write_tiff
from hypothesis import given, settings
from hypothesis import strategies as st
from products import write_enmap
from samples import ROI_TEXT, ROI_XML, vector_style

import hsimap
from hsimap import InputError, open_cube, open_labels

CODED = coded(10, 14).astype("i2")
BOMB = "".join(f'<!ENTITY e{depth + 1} "{f"&e{depth};" * 10}">' for depth in range(9))


@contextmanager
def refused_in_little_memory(cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            yield
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(10**5, 10**5, 3), (2 * 10**6, 1, 3), (4, 4, 20_000), (1, 10**5, 1000)])
def test_an_absurd_size_is_refused_in_every_format(tmp_path, shape):
    rows, columns, bands = shape
    with h5py.File(tmp_path / "x.mat", "w") as file:
        file.create_dataset("x", shape[::-1], "f4", chunks=True)
    layout = {"height": rows, "width": columns, "count": bands, "dtype": "uint8", "transform": NORTH_UP}
    rasterio.open(tmp_path / "x.tif", "w", sparse_ok=True, bigtiff=True, blockysize=min(rows, 10_000), **layout).close()
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    write_envi(tmp_path / "y.img", CODED, lines=rows, samples=columns, bands=bands)
    for name, cause in ("x.mat", "limits"), ("x.tif", "limits"), ("x.npy", "x.npy"), ("y.hdr", "shorter"):
        with refused_in_little_memory(cause):
            open_cube(tmp_path / name, variable="x" if name == "x.mat" else None)


@pytest.mark.parametrize("name", ["rois.xml", "labels.qml", "x.kml", "x.gml", "x.vrt", "metadata"])
def test_xml_entities_are_refused(tmp_path, name):
    cube = write_enmap(tmp_path, CODED)
    path = next(cube.glob("*.XML")) if name == "metadata" else tmp_path / name
    path.write_text(f'<!DOCTYPE a [<!ENTITY e0 "ha">{BOMB}]><a>&e9;</a>')
    labels = write_tiff(tmp_path / "labels.tif", CODED[..., 0] % 2) if name == "labels.qml" else path
    with refused_in_little_memory("defines XML entities"):
        open_labels(labels, cube)


@pytest.mark.parametrize("content", [b"\xff" * 99, (10**15).to_bytes(8, "little") + b"{}", b"\x02" + bytes(7) + b"{}"])
def test_a_damaged_model_file_is_refused(tmp_path, content):
    (tmp_path / "model.hsimap").write_bytes(content)
    predict = hsimap.predict
    with refused_in_little_memory("cannot be read as an hsimap model"):
        predict(tmp_path / "model.hsimap", CODED)


def test_text_past_its_limit_is_refused_unread(tmp_path):
    for name, start in ("x.hdr", b"ENVI\n"), ("x.xml", b"<"), ("x.csv", b"x,y"):
        with (tmp_path / name).open("wb") as file:
            file.write(start)
            file.truncate(201 * 10**6)
        with refused_in_little_memory("is larger than"):
            open_labels(tmp_path / name, CODED)


JUNK = [
    "",
    "0",
    "-1",
    "1e308",
    "1e-320",
    "nan",
    "inf",
    "9" * 30,
    "²",
    "{",
    "}",
    "=",
    ";",
    ",",
    "\n",
    '"',
    "<",
    "\0",
    "é",
    "x",
]
EDITS = st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 3), st.sampled_from(JUNK)), min_size=1, max_size=3)


def mangled(text, edits):
    """Replace runs of words and signs, so that most of the file still parses."""
    parts = re.findall(r"[\w.]+|\W", text)
    for place, length, junk in edits:
        start = place * 7919 % len(parts)
        parts[start : start + length] = [junk]
    return "".join(parts)


@settings(max_examples=200)
@given(EDITS)
def test_a_mangled_header_gives_a_cube_or_our_error(tmp_path, edits):
    entries = {
        "wavelength": "{450, 550, 650}",
        "bbl": "{1, 1, 0}",
        "data_gain_values": "{1, 2, 3}",
        "map_info": MAP_INFO,
    }
    header = write_envi(tmp_path / "x.img", CODED, data_ignore_value=1, reflectance_scale_factor=10, **entries)
    header.write_text(mangled(header.read_text(), edits), "utf-8")
    with suppress(InputError):
        found = hsimap.inspect(header, threads=1)
        assert not np.isinf(found.cube.read()).any()
        assert found.to_json()
        assert repr(found)


LABEL_FILES = {
    "rois.txt": ROI_TEXT,
    "rois.xml": re.sub("<CoordSysStr>PROJ.*</", "<CoordSysStr>none</", ROI_XML).replace("40", "").replace("57999", ""),
    "map.xml": ROI_XML,
    "x.csv": "id;x;y;crop\n1;400345,5;5799925;maize\n2;400105;5799775;rye\n",
    "labels.qml": vector_style("crop", {1: "maize", 2: "rye"}),
}


@pytest.mark.parametrize("name", LABEL_FILES)
@settings(max_examples=100)
@given(edits=EDITS)
def test_a_mangled_label_file_gives_labels_or_our_error(tmp_path, name, edits):
    cube = tmp_path / "cube.tif"
    cube = open_cube(cube if cube.exists() else write_tiff(cube, CODED))
    (path := tmp_path / name).write_text(mangled(LABEL_FILES[name], edits), "utf-8")
    with suppress(InputError):
        labels = open_labels(CODED[..., 0] % 3, cube, style=path) if name == "labels.qml" else open_labels(path, cube)
        assert ((labels.positions >= 0) & (labels.positions < (10, 14))).all()
        assert all(re.fullmatch("#[0-9a-f]{6}", entry.colour) for entry in labels.legend)
