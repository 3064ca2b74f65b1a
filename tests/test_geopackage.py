"""SQLite opens a GeoPackage wherever it lies, and all its rows are read whatever count it states."""

import os
from contextlib import closing
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from factories import write_tiff

import hsimap
from hsimap.io.geopackage import connect, database_uri, record_change, select


@pytest.fixture
def sample(tmp_path):
    return hsimap.sample(write_tiff(tmp_path / "map.tif", np.uint8([[1, 2] * 10] * 20)), 20)


@pytest.mark.parametrize("path", [PureWindowsPath(r"\\office\maps\a.gpkg"), PurePosixPath("//office/50% #1?/ö.gpkg")])
def test_the_uri_of_a_file_on_a_share_has_no_host(path):
    uri = urlsplit(database_uri(path))
    assert not uri.netloc
    assert unquote(uri.path) == str(path)


def test_only_one_module_opens_sqlite():
    sources = Path(hsimap.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if b"sqlite3.connect" in path.read_bytes()] == ["geopackage.py"]


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such name")
def test_a_file_opens_under_any_name(sample, tmp_path):
    path = sample.save(tmp_path / "sample.gpkg").rename(tmp_path / "50% #1?.gpkg")
    with closing(connect(Path(f"/{path}"))) as database:
        assert database.execute("SELECT count(*) FROM sample").fetchone()[0] == 20


def test_rows_beyond_the_stated_count_keep_a_sample_from_being_replaced(sample, tmp_path):
    path = sample.save(tmp_path / "sample.gpkg")
    with closing(connect(path)) as database:
        database.execute("INSERT INTO sample (geom, reference) SELECT geom, '1' FROM sample LIMIT 1")
        database.execute("UPDATE gpkg_ogr_contents SET feature_count = 20 WHERE table_name = 'sample'")
    with pytest.raises(hsimap.OutputError):
        sample.save(path)
    with closing(connect(path)) as database:
        record_change(database, "sample")
    assert select(path, "feature_count FROM gpkg_ogr_contents WHERE table_name = 'sample'")[0].tolist() == [21]
