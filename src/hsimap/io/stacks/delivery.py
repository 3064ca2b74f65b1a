"""The files of a scene that has one for each band: in a folder, in a list, or in the provider's archive."""

from __future__ import annotations

import glob
import os
import re
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO

from hsimap.core.errors import InputError, reading
from hsimap.core.messages import File, listing
from hsimap.io.rasters.formats import existing, open_raster
from hsimap.io.rasters.gdal import open_gdal
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.text_files import MAX_XML_MB

#: Of two files with one name, such as an image and its header, the earlier ending is taken.
IMAGE_ENDINGS = (".tif", ".tiff", ".geotiff", ".jp2", ".img", ".asc", ".hdr", ".png")
_METADATA = re.compile(r"MTD_MSIL\w+\.xml|manifest\.safe|(?P<scene>.+)_MTL(_L1\w+)?\.(txt|xml|json)", re.IGNORECASE)
# The folders in which products lie, and the way down to Sentinel-2's images.
_PRODUCT_FOLDER = re.compile(r".*\.SAFE|S2[A-D]_.*|L[COTEM]0\d_.*|EO1H.*|GRANULE|L[12][AC]_.*|IMG_DATA|R\d0m", re.I)
_DEEPEST = 6


@dataclass(frozen=True)
class Delivery:
    """The ``images`` that were given, and all the ``files`` of the product, among which its metadata and masks are.

    The files of an ``archive`` have paths as if that were a folder.
    """

    name: str
    images: list[Path]
    files: list[Path]
    archive: Path | None = None

    @classmethod
    def of_list(cls, name: str, paths: Sequence[str | Path]) -> Delivery:
        images = natural_order([existing(path) for path in paths])
        if len({image.resolve() for image in images}) < len(images):
            raise InputError(f"Among {name}, a file is given twice. Give each band once.")
        return cls(name, images, _around(images[0].parent))

    @classmethod
    def at(cls, path: Path) -> Delivery | None:
        """That of a folder, of a product's metadata or of its archive. None for any other file."""
        if path.is_dir():
            return cls(File(path), _images_among(list(_files_in(path))), _around(path))
        if metadata := _METADATA.fullmatch(path.name):
            images = [file for file in _files_in(path.parent) if file.name.startswith(metadata["scene"] or "")]
            return cls(File(path), _images_among(images), _around(path.parent))
        if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as zipped:
                names = zipped.namelist()
        elif path.suffix.lower() == ".tar" and tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                names = tar.getnames()
        else:
            return None
        members = (PurePosixPath(name) for name in names if not name.startswith("/") and ".." not in name)
        files = [path / member for member in members if not member.name.startswith(".")]
        return cls(File(path), _images_among(files), files, path)

    def open(self, image: Path, axes: int = 2) -> Raster:
        if self.archive is None:
            return replace(open_raster(image, Request(axes)), files=(image.absolute(),))
        kind, member = self.archive.suffix.lower()[1:], image.relative_to(self.archive).as_posix()
        return replace(open_gdal(f"/vsi{kind}/{{{self.archive.absolute()}}}/{member}"), name=File(image))

    def named(self, pattern: str) -> list[Path]:
        return [file for file in self.files if re.fullmatch(pattern, file.name, re.IGNORECASE)]

    def content(self, file: Path) -> bytes:
        """Of a file of metadata."""
        limit = MAX_XML_MB * 10**6
        with reading(file, "metadata"), self._stream(file) as stream:
            content = stream.read(limit + 1)
        if len(content) > limit:
            raise InputError(f"{file} is larger than {MAX_XML_MB} MB, the limit for a file of its kind.")
        return content

    @contextmanager
    def _stream(self, file: Path) -> Iterator[IO[bytes]]:
        with ExitStack() as opened:
            if self.archive is None:
                yield opened.enter_context(file.open("rb"))
            elif self.archive.suffix.lower() == ".zip":
                zipped = opened.enter_context(zipfile.ZipFile(self.archive))
                yield opened.enter_context(zipped.open(file.relative_to(self.archive).as_posix()))
            else:
                tar = opened.enter_context(tarfile.open(self.archive))
                stream = tar.extractfile(next(member for member in tar if self.archive / member.name == file))
                assert stream is not None
                yield stream

    def scene(self, identify: Callable[[Path], tuple[str, str] | None]) -> Scene | None:
        """``identify`` tells from a file's name its scene, and which part of that it is, such as ``B02``."""
        scenes: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for image in self.images:
            if found := identify(image.absolute()):
                scenes[found[0]][found[1]].append(image)
        whole = {name: parts for name, parts in scenes.items() if len(parts) > 1}
        if len(whole) > 1:
            raise InputError(
                f"{self.name} holds several scenes: {listing((Path(name).name for name in whole), 4)}. Give one, in a "
                "folder of its own or as a pattern in quotes. Add another date with --stack, more ground with --cube."
            )
        if not whole:
            return None
        (name, given), beside = whole.popitem(), defaultdict(list)
        for image in _images_among(self.files):
            if (found := identify(image.absolute())) and found[0] == name:
                beside[found[1]].append(image)
        return Scene(Path(name).name, dict(given), {**beside, **given})


@dataclass(frozen=True)
class Scene:
    """The files of each part of one scene: those that were ``given``, and all that were ``delivered`` with them."""

    name: str
    given: dict[str, list[Path]]
    delivered: dict[str, list[Path]]


def matching(source: str | Path) -> list[Path]:
    """The images that a pattern such as ``scene/B*.tif`` stands for. A path that exists is no pattern."""
    pattern = str(Path(source).expanduser())
    if os.path.lexists(pattern) or glob.escape(pattern) == pattern:
        return []
    return _images_among([Path(name) for name in glob.glob(pattern)])  # noqa: PTH207 (it may be absolute)


def natural_order(paths: Sequence[Path]) -> list[Path]:
    """
    >>> [path.stem for path in natural_order([Path(f"{name}.tif") for name in ("B10", "b9", "B8A", "B08")])]
    ['B08', 'B8A', 'b9', 'B10']
    """

    def key(path: Path) -> list[tuple[str, int]]:
        words = re.findall(r"(\D*)(\d{0,20})", str(path.with_suffix("")).casefold())
        return [(text, int(number or -1)) for text, number in words]

    return sorted(paths, key=key)


def _images_among(files: Sequence[Path]) -> list[Path]:
    """Pictures count only where there is nothing else."""
    images: dict[Path, Path] = {}
    for ending in IMAGE_ENDINGS:
        if ending != ".png" or not images:
            images = {file.with_suffix(""): file for file in files if file.suffix.lower() == ending} | images
    return natural_order(list(images.values()))


def _files_in(folder: Path, depth: int = _DEEPEST) -> Iterator[Path]:
    """A folder that has no image itself is searched for those of a product."""
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    yield from (files := [entry for entry in entries if entry.is_file()])
    if depth and (folder.suffix.upper() == ".SAFE" or not _images_among(files) or (folder / "GRANULE").is_dir()):
        for entry in entries:
            if entry.is_dir() and _PRODUCT_FOLDER.fullmatch(entry.name):
                yield from _files_in(entry, depth - 1)


def _around(folder: Path) -> list[Path]:
    """The files of the product of which this folder may be only a part, as R20m is of Sentinel-2's."""
    inner = folder.absolute()
    while re.fullmatch(r"GRANULE|IMG_DATA|R\d0m", inner.name) or inner.parent.name == "GRANULE":
        folder = inner = inner.parent
    return list(_files_in(folder))
