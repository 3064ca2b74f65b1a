"""Finding the files of a scene that has one file for each band.

A *delivery* is what the user points to: a folder, a list or a pattern of files, a product's metadata file, or the
provider's zip or tar archive, which is read without being unpacked. The reader of each sensor then sorts the delivery's
images by their names into the *parts* of a scene, such as the band ``B02`` or the cloud mask ``SCL``.
"""

from __future__ import annotations

import glob
import json
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from hsimap.core.errors import InputError, reading
from hsimap.core.messages import File, Option, listing
from hsimap.io.rasters.formats import existing, open_raster
from hsimap.io.rasters.gdal import open_gdal
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.stacks.stac import Item, item_of
from hsimap.io.text_files import MAX_XML_MB

#: Of two files with one name, such as an image and its header, the earlier ending is taken.
IMAGE_ENDINGS = (".tif", ".tiff", ".geotiff", ".jp2", ".img", ".asc", ".hdr", ".png")
#: The metadata of Landsat and Hyperion. Its name begins with that of its scene, unless a catalogue has renamed it.
MTL_FILE = re.compile(r"((?P<scene>.+)[_.])?MTL(_L1\w+)?\.(txt|xml|json)", re.IGNORECASE)
_SENTINEL2_METADATA_FILE = re.compile(r"MTD_MSIL\w+\.xml|manifest\.safe", re.IGNORECASE)
# The names of the folders that hold a product, and of those that lead down to Sentinel-2's images.
_PRODUCT_FOLDER = re.compile(
    r".*\.SAFE|S2[A-D]_.*|L[COTEM]0\d_.*|HLS\..*|EO1H.*|GRANULE|L[12][AC]_.*|IMG_DATA|R\d0m", re.I
)
_INNER_SENTINEL2_FOLDER = re.compile(r"GRANULE|IMG_DATA|R\d0m")
_DEEPEST_SEARCH = 6  # in levels of folders


class SceneKey(NamedTuple):
    """What the images of one scene share: their folder, and their name less the part. That of ``B02.tif`` is empty."""

    folder: Path
    name: str


class ScenePart(NamedTuple):
    """What an image's path tells of it. ``part`` is like ``B02``, and ``metres`` is its pixel size, if stated."""

    scene: SceneKey
    part: str
    metres: int = 0


@dataclass(frozen=True)
class Scene:
    """The images of one scene, by the name of their part. Of a part at several resolutions, it has the finest.

    ``given`` has those that the user pointed to. ``delivered`` also has the other parts that lie with them, so that a
    cloud mask is found even if only bands were given. ``other_images`` were given too, but are no part of the scene.
    """

    key: SceneKey
    given: dict[str, Path]
    delivered: dict[str, Path]
    other_images: list[Path]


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
        mtl = MTL_FILE.fullmatch(path.name)
        if mtl or _SENTINEL2_METADATA_FILE.fullmatch(path.name):
            beside = cls(File(path), _images_among(_files_in(path.parent)), _files_of_product(path.parent))
            if not mtl or not mtl["scene"]:
                return beside
            # The folder may hold several scenes. This one's images have its name, or are listed in its MTL.
            text = beside.read_metadata(path).decode(errors="replace")
            own = [image for image in beside.images if image.name.startswith(mtl["scene"]) or image.name in text]
            return replace(beside, images=own or beside.images)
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

    @cached_property
    def item(self) -> Item:
        """The STAC item that was saved with the images. It is empty if there is none."""
        items = []
        for file in self.files_named(r".*\.(geo)?json"):
            content = None
            with suppress(InputError, ValueError, RecursionError):  # any other JSON is none of our business
                content = json.loads(self.read_metadata(file))
            if isinstance(content, dict) and {"stac_version", "properties"} <= content.keys():
                with reading(file, "a STAC item"):
                    items.append(Item.of(file, content))
        return item_of(self.images, items, _images_among(self.files))

    def product_id(self, pattern: re.Pattern[str], scene: SceneKey) -> re.Match[str] | None:
        """Find a provider's id for the scene: in its files' names, or else as the id of its STAC item.

        The folder's name counts too, but only for files that are named by their band alone.
        """
        folder_name = "" if scene.name else scene.folder.name
        return pattern.search(scene.name) or pattern.search(self.item.id) or pattern.search(folder_name)

    def scenes(self, identify: Callable[[Path], ScenePart | None]) -> list[Scene]:
        """Sort the images into scenes of two parts or more. Whose scenes they are is for the caller to establish.

        ``identify`` knows how one sensor's images are named, and gives None for any other image.
        """
        parts = {image: identify(image.absolute()) for image in self.images}
        parts_in_product = {image: identify(image.absolute()) for image in _images_among(self.files)}
        delivered = _by_scene_and_part(parts_in_product)
        scenes = []
        for key, given in _by_scene_and_part(parts).items():
            if len(given) > 1:
                other_images = [image for image, found in parts.items() if found is None or found.scene != key]
                scenes.append(Scene(key, given, delivered.get(key, {}) | given, other_images))
        return scenes

    def scene_with_id(self, product_id: re.Pattern[str], parts: str) -> Scene | None:
        """Return the one scene that has a provider's id, if any. ``parts`` is a pattern for the names of its parts."""
        scenes = self.scenes(lambda image: split_name(image, parts))
        return self.only([scene for scene in scenes if self.product_id(product_id, scene.key)])

    def only(self, scenes: Sequence[Scene]) -> Scene | None:
        """Return the one scene, or None if there is none. Several are refused."""
        if len(scenes) > 1:
            raise InputError(
                "{delivery} holds several scenes: {scenes}. Give one, in a folder of its own or as a pattern in "
                "quotes. Add another date with {stack}, more ground with {cube}.",
                delivery=self.name,
                scenes=listing((scene.key.name or scene.key.folder.name for scene in scenes), 4),
                stack=Option("stack"),
                cube=Option("cube"),
            )
        return scenes[0] if scenes else None


def split_name(image: Path, *part_patterns: str) -> ScenePart | None:
    """Split an image's name at the last word that names a part, by the first pattern that finds one.

    >>> found = split_name(Path("R20m/T33UUU_b8a_20m.jp2"), "B8A|SCL")
    >>> found.scene.name, found.part, found.metres
    ('T33UUU', 'B8A', 20)
    """
    for pattern in part_patterns:
        word = rf"(?<![a-z0-9])(?P<part>{pattern})([-_](?P<metres>\d0)m)?(?![a-z0-9])"
        matches = list(re.finditer(word, image.stem, re.IGNORECASE))
        if not matches:
            continue
        match = matches[-1]
        name = (image.stem[: match.start()] + image.stem[match.end() :]).strip("_-. ")
        resolution_folder = re.fullmatch(r"R(\d0)m", image.parent.name)
        if resolution_folder:
            return ScenePart(SceneKey(image.parent.parent, name), match["part"].upper(), int(resolution_folder[1]))
        return ScenePart(SceneKey(image.parent, name), match["part"].upper(), int(match["metres"] or 0))
    return None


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


def _by_scene_and_part(parts: dict[Path, ScenePart | None]) -> dict[SceneKey, dict[str, Path]]:
    """Keep the finest image of each part. One whose name states no pixel size is the original."""
    identified = [(found, image) for image, found in parts.items() if found]
    scenes: dict[SceneKey, dict[str, Path]] = {}
    for found, image in sorted(identified, key=lambda pair: pair[0].metres):
        scenes.setdefault(found.scene, {}).setdefault(found.part, image)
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
