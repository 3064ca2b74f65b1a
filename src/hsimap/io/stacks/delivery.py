"""Finding the files of a scene that has one file for each band.

A *delivery* is what the user points to: a folder, a list or a pattern of files, a product's metadata file, or the
provider's zip or tar archive, which is read without being unpacked. The reader of each sensor then sorts the delivery's
images by their names into the *parts* of a scene, such as the band ``B02`` or the cloud mask ``SCL``.
"""

from __future__ import annotations

import glob
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from hsimap.core.errors import InputError, reading
from hsimap.core.messages import File, Option, listing
from hsimap.io.rasters.formats import existing, open_raster
from hsimap.io.rasters.gdal import open_gdal
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.text_files import MAX_XML_MB

#: Of two files with one name, such as an image and its header, the earlier ending is taken.
IMAGE_ENDINGS = (".tif", ".tiff", ".geotiff", ".jp2", ".img", ".asc", ".hdr", ".png")
# Sentinel-2's, and the MTL file of Landsat and Hyperion, whose name begins with that of its scene.
_METADATA_FILE = re.compile(
    r"MTD_MSIL\w+\.xml|manifest\.safe|(?P<scene>.+)_MTL(_L1\w+)?\.(txt|xml|json)", re.IGNORECASE
)
# The names of the folders that hold a product, and of those that lead down to Sentinel-2's images.
_PRODUCT_FOLDER = re.compile(r".*\.SAFE|S2[A-D]_.*|L[COTEM]0\d_.*|EO1H.*|GRANULE|L[12][AC]_.*|IMG_DATA|R\d0m", re.I)
_INNER_SENTINEL2_FOLDER = re.compile(r"GRANULE|IMG_DATA|R\d0m")
_DEEPEST_SEARCH = 6  # in levels of folders


class ScenePart(NamedTuple):
    """What an image's path tells of it.

    ``scene`` is its folder with its name less the part, which all images of one scene share. ``part`` is like ``B02``.
    """

    scene: str
    part: str


@dataclass(frozen=True)
class Scene:
    """The images of one scene, by the name of their part. A part may have several, as at several resolutions.

    ``given`` has those that the user pointed to. ``delivered`` also has the other parts that lie with them, so that a
    cloud mask is found even if only bands were given.
    """

    name: str
    given: dict[str, list[Path]]
    delivered: dict[str, list[Path]]


@dataclass(frozen=True)
class Delivery:
    """The files that a user pointed to, and those that came with them.

    Attributes
    ----------
    images
        The images that were given, in the natural order of their names.
    files
        All the files of the product, among which its metadata and masks are.
    archive
        The zip or tar file that holds them, if any. Their paths are then as if that were a folder.
    """

    name: str
    images: list[Path]
    files: list[Path]
    archive: Path | None = None

    @classmethod
    def of_list(cls, name: str, paths: Sequence[str | Path]) -> Delivery:
        images = natural_order([existing(path) for path in paths])
        if len({image.resolve() for image in images}) < len(images):
            raise InputError("Among {files}, a file is given twice. Give each band once.", files=name)
        return cls(name, images, _files_of_product(images[0].parent))

    @classmethod
    def at(cls, path: Path) -> Delivery | None:
        """Return the delivery in a folder, beside a metadata file or in an archive. Any other file gives None."""
        if path.is_dir():
            return cls(File(path), _images_among(_files_in(path)), _files_of_product(path))
        if metadata := _METADATA_FILE.fullmatch(path.name):
            scene_name = metadata["scene"] or ""
            files = [file for file in _files_in(path.parent) if file.name.startswith(scene_name)]
            return cls(File(path), _images_among(files), _files_of_product(path.parent))
        archived = _files_in_archive(path)
        if archived is None:
            return None
        return cls(File(path), _images_among(archived), archived, archive=path)

    def open(self, image: Path, axes: int = 2) -> Raster:
        """Open one of the images: as a single layer if ``axes`` is 2, or as a cube if it is 3."""
        if self.archive is None:
            return replace(open_raster(image, Request(axes)), files=(image.absolute(),))
        zip_or_tar = self.archive.suffix.lower()[1:]
        member = image.relative_to(self.archive).as_posix()
        gdal_path = f"/vsi{zip_or_tar}/{{{self.archive.absolute()}}}/{member}"
        return replace(open_gdal(gdal_path), name=File(image))

    def files_named(self, pattern: str) -> list[Path]:
        """Return the files whose whole name matches a regular expression, in upper or lower case."""
        return [file for file in self.files if re.fullmatch(pattern, file.name, re.IGNORECASE)]

    def read_metadata(self, file: Path) -> bytes:
        limit = MAX_XML_MB * 10**6
        with reading(file, "metadata"), self._stream(file) as stream:
            content = stream.read(limit + 1)
        if len(content) > limit:
            raise InputError(
                "{file} is larger than {limit} MB, the limit for a file of its kind.", file=file, limit=MAX_XML_MB
            )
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
                member = next(member for member in tar if self.archive / member.name == file)
                stream = tar.extractfile(member)
                assert stream is not None
                yield stream

    def scene(self, identify: Callable[[Path], ScenePart | None]) -> Scene | None:
        """Find the one scene of a sensor among the images. Returns None if no scene has at least two parts there.

        ``identify`` knows how that sensor's images are named, and gives None for any other image.
        """
        scenes = {name: parts for name, parts in _by_scene_and_part(self.images, identify).items() if len(parts) > 1}
        if not scenes:
            return None
        if len(scenes) > 1:
            raise InputError(
                "{delivery} holds several scenes: {scenes}. Give one, in a folder of its own or as a pattern in "
                "quotes. Add another date with {stack}, more ground with {cube}.",
                delivery=self.name,
                scenes=listing((Path(name).name for name in scenes), 4),
                stack=Option("stack"),
                cube=Option("cube"),
            )
        name, given = scenes.popitem()
        in_product = _by_scene_and_part(_images_among(self.files), identify).get(name, {})
        return Scene(Path(name).name, given, delivered=in_product | given)


def images_matching(source: str | Path) -> list[Path]:
    """Return the images that a pattern such as ``scene/B*.tif`` stands for, or none if the source is no pattern.

    A path that exists is never a pattern, whatever characters it has.
    """
    pattern = str(Path(source).expanduser())
    has_wildcards = glob.escape(pattern) != pattern
    if os.path.lexists(pattern) or not has_wildcards:
        return []
    return _images_among([Path(name) for name in glob.glob(pattern)])  # noqa: PTH207 (it may be absolute)


def natural_order(paths: Sequence[Path]) -> list[Path]:
    """Sort paths as a person would: the numbers in them by value, and the letters regardless of case.

    >>> [path.stem for path in natural_order([Path(f"{name}.tif") for name in ("B10", "b9", "B8A", "B08")])]
    ['B08', 'B8A', 'b9', 'B10']
    """

    def key(path: Path) -> list[tuple[str, int]]:
        words = re.findall(r"(\D*)(\d{0,20})", str(path.with_suffix("")).casefold())
        return [(text, int(number or -1)) for text, number in words]

    return sorted(paths, key=key)


def _by_scene_and_part(
    images: Sequence[Path], identify: Callable[[Path], ScenePart | None]
) -> dict[str, dict[str, list[Path]]]:
    scenes: dict[str, dict[str, list[Path]]] = {}
    for image in images:
        found = identify(image.absolute())
        if found is not None:
            parts = scenes.setdefault(found.scene, {})
            parts.setdefault(found.part, []).append(image)
    return scenes


def _images_among(files: Sequence[Path]) -> list[Path]:
    """Return the images among some files, one for each name, in natural order."""
    image_by_stem: dict[Path, Path] = {}
    for ending in IMAGE_ENDINGS:
        if ending == ".png" and image_by_stem:
            continue  # beside other images, a PNG is only a preview
        with_this_ending = {file.with_suffix(""): file for file in files if file.suffix.lower() == ending}
        image_by_stem = with_this_ending | image_by_stem
    return natural_order(list(image_by_stem.values()))


def _files_in(folder: Path, depth: int = _DEEPEST_SEARCH) -> list[Path]:
    """List a folder's files, except hidden ones.

    If it has no image itself, or is the top of a Sentinel-2 product, the files of its product folders are listed too.
    """
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    files = [entry for entry in entries if entry.is_file()]
    is_sentinel2_top = folder.suffix.upper() == ".SAFE" or (folder / "GRANULE").is_dir()
    if depth and (is_sentinel2_top or not _images_among(files)):
        for entry in entries:
            if entry.is_dir() and _PRODUCT_FOLDER.fullmatch(entry.name):
                files += _files_in(entry, depth - 1)
    return files


def _files_of_product(folder: Path) -> list[Path]:
    """List the files of the whole product, of which this folder may be only a part, as R20m is of Sentinel-2's."""
    absolute = folder.absolute()
    top = absolute
    while _INNER_SENTINEL2_FOLDER.fullmatch(top.name) or top.parent.name == "GRANULE":
        top = top.parent
    return _files_in(folder if top == absolute else top)  # messages keep a relative path as the user gave it


def _files_in_archive(path: Path) -> list[Path] | None:
    """List the files in a zip or tar archive as if that were a folder. Any other file gives None."""
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            names = zipped.namelist()
    elif path.suffix.lower() == ".tar" and tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            names = tar.getnames()
    else:
        return None
    # A name that is absolute or has ".." could lead out of the archive.
    members = [PurePosixPath(name) for name in names if not name.startswith("/") and ".." not in name]
    return [path / member for member in members if not member.name.startswith(".")]
