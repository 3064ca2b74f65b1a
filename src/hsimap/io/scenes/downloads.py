"""Public files, taken from the user's folder or the cache, or else downloaded into the cache."""

import atexit
import logging
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import urlsplit

from hsimap.core.errors import InputError, UnavailableError
from hsimap.core.messages import File, Message, Option, joined

_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class PublicFile:
    """A file's name, its SHA-256, and the folders on the web that hold it, in the order to try."""

    name: str
    sha256: str
    folders: tuple[str, ...]

    def fetch(self, data: str | Path | None = None) -> Path:
        """Return the file from the folder ``data`` or from the cache, or else download it.

        Only a download is checked against the hash: a file that the user put in place is used as it is.
        """
        data_folder = None if data is None else Path(data).expanduser()
        if data_folder is not None and not data_folder.is_dir():
            raise InputError(
                "{folder} is no folder. {data} names the folder that holds {file}.",
                folder=File(str(data)),
                data=Option("data"),
                file=self.name,
            )
        cache = _user_cache()
        for folder in data_folder, cache:
            if folder and os.access(folder / self.name, os.R_OK):  # the home may be closed to this user
                return folder / self.name
        writable_cache = cache if cache and _can_write_to(cache) else None
        return self._download(writable_cache, data_folder)

    def _download(self, cache: Path | None, data_folder: Path | None) -> Path:
        """Try each address in turn. Without a ``cache`` the file goes into a temporary folder."""
        import pooch  # with its HTTP library, which no other path needs

        pooch.get_logger().setLevel(logging.ERROR)
        failures = []
        for folder in self.folders:
            url = folder + self.name
            logging.getLogger("hsimap").warning(f"Trying to download {self.name} from {urlsplit(url).netloc}.")
            downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
            try:
                target = cache or _temporary_cache()
                return Path(pooch.retrieve(url, self.sha256, self.name, target, downloader=downloader))
            except ValueError:
                failures.append(f"{url} (its file has another SHA-256)")
            except OSError as error:
                failures.append(f"{url} ({_cause_of(error)})")
        raise UnavailableError(
            "{file} could not be downloaded. Fetch it with a browser, and put it in {places}. Tried:\n  {failures}",
            file=self.name,
            places=_places_for_a_file(cache, data_folder),
            failures="\n  ".join(failures),
        )


def _cause_of(error: OSError) -> str:
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    if status:
        return f"HTTP {status}"
    return error.strerror or "no answer"


def _places_for_a_file(cache: Path | None, data_folder: Path | None) -> Message:
    """Name the folders in which hsimap would find a file that the user fetches by hand."""
    places: list[str] = [File(cache)] if cache else []
    places.append(File(data_folder) if data_folder else Message("a folder given as {data}", data=Option("data")))
    return joined(places, " or in ")


def _user_cache() -> Path | None:
    """Return the user's cache folder for hsimap, or None if the user has no home.

    For such a user platformdirs raises an error, or in older versions gives a relative path.
    """
    import pooch

    with suppress(RuntimeError):
        cache = pooch.os_cache("hsimap")
        if cache.is_absolute():
            return cache
    return None


def _can_write_to(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


@lru_cache(1)
def _temporary_cache() -> Path:
    """Return a folder that is deleted when the process ends."""
    folder = mkdtemp(prefix="hsimap-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
