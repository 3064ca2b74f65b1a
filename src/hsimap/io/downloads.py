"""Public files, taken from the user's folder or the cache, or else downloaded into the cache."""

import logging
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from hsimap.core.errors import InputError, UnavailableError

_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class PublicFile:
    """A file's name, its SHA-256, and the folders on the web that hold it, in the order to try."""

    name: str
    sha256: str
    folders: tuple[str, ...]

    def fetch(self, data: str | Path | None = None) -> Path:
        """Only a download is checked against the hash: a file that the user put in place is used as it is."""
        import pooch  # with its HTTP library, which no other path needs

        cache = pooch.os_cache("hsimap")
        if data is not None and not Path(data).expanduser().is_dir():
            raise InputError(f"{data} is no folder. --data names the folder that holds {self.name}.")
        places = [cache] if data is None else [Path(data).expanduser(), cache]
        for place in places:
            if (place / self.name).is_file():
                return place / self.name
        pooch.get_logger().setLevel(logging.ERROR)
        faults = []
        for url in (folder + self.name for folder in self.folders):
            logging.getLogger("hsimap").warning(f"Trying to download {self.name} from {urlsplit(url).netloc}.")
            try:
                downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
                return Path(pooch.retrieve(url, self.sha256, self.name, cache, downloader=downloader))
            except ValueError:
                faults.append(f"{url} (its file has another SHA-256)")
            except OSError as error:
                status = getattr(getattr(error, "response", None), "status_code", None)
                faults.append(f"{url} ({f'HTTP {status}' if status else error.strerror or 'no answer'})")
        raise UnavailableError(
            f"{self.name} could not be downloaded. Fetch it with a browser, and put it in "
            f"{' or '.join(map(str, places))}{', or in a folder given as --data' * (data is None)}. Tried:\n  "
            + "\n  ".join(faults)
        )
