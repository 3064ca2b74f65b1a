"""An installation that cannot be written to, and a user without a home."""

import errno
import hashlib
from pathlib import Path

import pytest

from hsimap.core.compiling import compiled
from hsimap.io.scenes.downloads import PublicFile


def doubled(number):
    return 2 * number


def refuse(code):
    def fail(*_, **__):
        raise OSError(code, "refused")

    return fail


@pytest.fixture
def numba_cache(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return tmp_path


def test_compiled_code_is_cached_where_it_can_be(numba_cache):
    first, second = compiled()(doubled), compiled()(doubled)
    assert first(2) == second(2) == 4
    assert second.stats.cache_hits
    assert not first.stats.cache_hits


def test_compiled_code_runs_where_no_folder_is_writable(numba_cache, monkeypatch):
    monkeypatch.setattr("os.makedirs", refuse(errno.EROFS))
    assert compiled()(doubled)(2) == 4
    assert not list(numba_cache.iterdir())


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES])
def test_compiled_code_runs_when_the_cache_is_full_or_another_users(numba_cache, monkeypatch, code):
    monkeypatch.setattr("numba.core.caching.open", refuse(code), raising=False)
    assert compiled()(doubled)(2) == 4


def homeless(*_):
    raise RuntimeError("Could not determine home directory.")


def test_without_a_home_numba_makes_no_folder(monkeypatch):
    folders = []
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr(Path, "home", homeless)
    monkeypatch.setattr("os.makedirs", lambda folder, **_: folders.append(folder))
    assert compiled()(doubled)(2) == 4
    assert not folders


def test_a_path_in_a_home_that_does_not_exist_is_one_message(run):
    status, _, errors = run("inspect", "~nobody-of-this-name/scene.tif")
    assert status == 2
    assert errors.startswith("Error: ")
    assert errors.count("\n") == 1


@pytest.mark.parametrize("home", ["closed", "none"])
def test_a_scene_is_downloaded_once_without_a_writable_cache(monkeypatch, tmp_path, home):
    def download(url, target, _):
        urls.append(url)
        Path(target).write_bytes(b"a scene")

    (tmp_path / "home").touch()  # not even root can make a folder in a file
    monkeypatch.setattr("pooch.os_cache", homeless if home == "none" else lambda _: tmp_path / "home" / "cache")
    monkeypatch.setattr("pooch.HTTPDownloader", lambda timeout: download)
    urls, file = [], PublicFile(f"{home}.mat", hashlib.sha256(b"a scene").hexdigest(), ("http://127.0.0.1/",))
    assert file.fetch().read_bytes() == file.fetch().read_bytes() == b"a scene"
    assert len(urls) == 1
