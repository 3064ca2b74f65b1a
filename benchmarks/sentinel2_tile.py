"""A Sentinel-2 tile of real size: the time to read it against rasterio's, and the memory to classify it. Needs Linux.

The tile is Indian Pines at Sentinel-2's wavelengths, mirrored, with noise. One block of it is repeated. `safe` is
ESA's folder of lossless JPEG 2000, and `tif` a catalogue's folder of deflated GeoTIFFs.
"""

import json
import resource
import struct
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from pages import Table, make_parser
from rasterio.enums import Resampling
from scene_speed import measure

import hsimap
from hsimap.core.parallel import each, running

CENTRES_NM = {"B02": 490, "B03": 560, "B04": 665, "B05": 705, "B06": 740, "B07": 783, "B08": 842, "B8A": 865}
CENTRES_NM |= {"B11": 1610, "B12": 2190}
AT_10_M = ("B02", "B03", "B04", "B08")
BLOCK = 1024
OPTIONS = {
    "safe": {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100, "gmljp2": "NO"},
    "tif": {"driver": "GTiff", "tiled": True, "compress": "deflate", "predictor": 2, "zlevel": 1},
}


def place(metres: int) -> dict[str, object]:
    return {"crs": "EPSG:32616", "transform": Affine(metres, 0, 499_980, 0, -metres, 4_500_000)}


def block_of(band: str, step: int) -> np.ndarray:
    """A block of counts. The scene classification has a cloud on a twentieth of it."""
    if band == "SCL":
        return np.pad(np.full((230, 230), 9, np.uint8), (600, BLOCK - 830), constant_values=4)
    cube = hsimap.open_cube("indian-pines")
    values = cube.read()[..., np.abs(cube.bands.centres - CENTRES_NM[band]).argmin()]
    mirrored = np.pad(np.arange(145), (0, step * BLOCK), "symmetric")[::step][:BLOCK]
    noise = np.random.default_rng(CENTRES_NM[band]).normal(0, 10, (BLOCK, BLOCK))
    return (1000 + values[np.ix_(mirrored, mirrored)] / 2 + noise).astype(np.uint16)


def write_band(path: Path, block: np.ndarray, side: int, metres: int, layout: str) -> None:
    """JPEG 2000 is slow to write, so only four of its tiles are encoded: a whole one, and those at the edges."""
    written = BLOCK + side % BLOCK if layout == "safe" else side
    options = OPTIONS[layout] | place(metres) | {"blockxsize": BLOCK, "blockysize": BLOCK}
    with rasterio.open(path, "w", width=written, height=written, count=1, dtype=block.dtype, **options) as file:
        for window in hsimap.Window(0, 0, written, written).tiles(BLOCK, BLOCK):
            file.write(block[: window.shape[0], : window.shape[1]], 1, window=window.slices)
    if layout == "safe":
        path.write_bytes(repeated_tiles(path.read_bytes(), side))


def repeated_tiles(small: bytes, side: int) -> bytes:
    """Give the file's header and its code stream the new size, and number copies of the four tiles anew."""
    content, stream = bytearray(small), small.index(b"jp2c") + 4
    for offset in small.index(b"ihdr") + 4, stream + 8:
        struct.pack_into(">II", content, offset, side, side)
    struct.pack_into(">I", content, stream - 8, 0)  # the stream runs to the end of the file
    tiles, start = [], (first := small.index(b"\xff\x90\x00\x0a", stream))
    for _ in range(4):
        tiles.append(small[start : (start := start + struct.unpack_from(">I", small, start + 6)[0])])
    at_edge = [0] * (side // BLOCK) + [1]
    chosen = [tiles[2 * bottom + right] for bottom in at_edge for right in at_edge]
    numbered = (tile[:4] + struct.pack(">H", number) + tile[6:] for number, tile in enumerate(chosen))
    return b"".join([content[:first], *numbered, b"\xff\xd9"])


def write_tile(folder: Path, side: int, layout: str) -> Path:
    """A tile that is in the folder already is kept."""
    product = folder / f"S2B_MSIL2A_20220613T163839_N0400_R126_T16TDK_{side}{'.SAFE' if layout == 'safe' else ''}"
    for band in (*CENTRES_NM, "SCL"):
        metres = 10 if band in AT_10_M else 20
        in_safe = f"GRANULE/L2A_T16TDK/IMG_DATA/R{metres}m/T16TDK_20220613T163839_{band}_{metres}m.jp2"
        if not (path := product / (in_safe if layout == "safe" else f"{band}.tif")).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_band(path, block_of(band, metres // 10), side * 10 // metres, metres, layout)
    item = {"stac_version": "1.0.0", "properties": {"s2:processing_baseline": "04.00"}}
    (product / "item.json").write_text(json.dumps(item))
    return product


def write_labels(folder: Path) -> Path:
    """Five pixels of each class, in the first copy of the scene."""
    train = hsimap.split_labels(hsimap.open_labels("indian-pines", "indian-pines"), "count:5")[0]
    ids = np.zeros((145, 145), np.uint8)
    ids[tuple(train.positions.T)] = train.classes + 1
    with rasterio.open(folder / "labels.tif", "w", "GTiff", 145, 145, 1, dtype="uint8", **place(10)) as file:
        file.write(ids, 1)
    return folder / "labels.tif"


def by_rasterio(path: Path, side: int | None = None) -> None:
    """Each row of blocks as it is stored, or interpolated to the tile's ``side``."""
    with rasterio.open(path) as file:
        zoom = side // file.width if side else 1
        how = Resampling.nearest if "SCL" in path.name else Resampling.bilinear
        for window in hsimap.Window(0, 0, *file.shape).tiles(BLOCK, file.width):
            file.read(1, window=window.slices, out_shape=(zoom * window.shape[0], zoom * file.width), resampling=how)


def by_hsimap(product: Path) -> None:
    """In the strips of the tiles, as a model reads it: float32 reflectance, with NaN under the clouds."""
    cube = hsimap.open_cube(product)
    each(lambda tile: [cube.read(strip).size for strip in cube.strips(tile)], cube.grid.window.tiles(600, 600))


def seconds(work: Callable[[], object]) -> float:
    """Of the CPU."""
    start = time.process_time()
    work()
    return time.process_time() - start


def reading_seconds(product: Path, side: int, layout: str) -> tuple[float, float, float]:
    """Time rasterio on the bands as they are stored, rasterio with all bands at 10 m, and hsimap."""
    files = sorted(product.rglob("*.jp2" if layout == "safe" else "*.tif"))
    fine = [path for path in files if any(band in path.name for band in AT_10_M)]
    coarse = [path for path in files if path not in fine]
    at_10_m = seconds(lambda: each(by_rasterio, fine))
    as_stored = at_10_m + seconds(lambda: each(by_rasterio, coarse))
    on_one_grid = at_10_m + seconds(lambda: each(lambda path: by_rasterio(path, side), coarse))
    return as_stored, on_one_grid, seconds(lambda: by_hsimap(product))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path, help="for the tiles, which take up to 2 GB")
    parser.add_argument("--side", type=int, default=10_980, help="even, and over 2,048")
    parser.add_argument("--read", nargs="*", choices=OPTIONS, default=list(OPTIONS))
    parser.add_argument("--classify", nargs="*", choices=OPTIONS, default=["safe"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="of the reading, whose median time counts")
    given = parser.parse_args()
    products = {layout: write_tile(given.folder, given.side, layout) for layout in {*given.read, *given.classify}}
    columns = "rasterio, as stored", "rasterio, all at 10 m", "hsimap", "hsimap ÷ all at 10 m"
    table = Table("sentinel2-reading", "Files", *columns, publish=given.publish)
    with running(given.threads):
        for layout in given.read:
            trials = [reading_seconds(products[layout], given.side, layout) for _ in range(given.repeats)]
            as_stored, on_one_grid, ours = np.median(trials, axis=0)
            times = (f"{cpu:.1f}" for cpu in (as_stored, on_one_grid, ours))
            table.add(f"`{layout}`", *times, f"{ours / on_one_grid:.2f}")
    table = Table("sentinel2-classify", "Files", "`classify`, CPU seconds", "Peak MB", publish=given.publish)
    for layout in given.classify:
        before, options = resource.getrusage(resource.RUSAGE_CHILDREN), ("--overwrite", "--threads", given.threads)
        inputs = products[layout], write_labels(given.folder)
        _, peak = measure("-m", "hsimap", "classify", *inputs, "--out", given.folder / "result", *options)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        table.add(f"`{layout}`", f"{cpu:.0f}", f"{peak:,.0f}")


if __name__ == "__main__":
    main()
