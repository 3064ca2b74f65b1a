"""Time `export --parcels` with 50,000 parcels on the cube of 3,800 pixels a side, beside the `classify` that maps it.

python benchmarks/parcels.py FOLDER

The cube takes 5.8 GB, and is kept in FOLDER for the next run.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from large_cubes import write_cube, write_labels
from pages import Table, make_parser
from rasterio.warp import transform

import hsimap

SIDE, PARCELS = 3800, 50_000
VERTEX_SPACING_METRES = 50


def write_parcels(path: Path, grid: hsimap.Grid, crs: str) -> Path:
    """Irregular parcels that cover the whole map, with about 30 vertices and five columns each."""
    rng = np.random.default_rng(0)
    ground = shapely.box(*grid.transform * (0, grid.rows), *grid.transform * (grid.columns, 0))
    centres = shapely.multipoints(rng.uniform(ground.bounds[:2], ground.bounds[2:], (PARCELS, 2)))
    cells = shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(centres)), ground)
    shapes = shapely.segmentize(cells, VERTEX_SPACING_METRES)
    shapes = shapely.transform(shapes, lambda points: np.transpose(transform(grid.crs, crs, *points.T)))
    columns = {
        "code": np.array([f"{number:08}" for number in range(PARCELS)], object),
        "farm": rng.integers(0, 2000, PARCELS),
        "declared": rng.choice(["maize", "soybean", "wheat"], PARCELS).astype(object),
        "area_ha": shapely.area(cells) / 1e4,
        "sown": np.datetime64("2024-03-01") + rng.integers(0, 60, PARCELS),
    }
    pyogrio.raw.write(path, shapely.to_wkb(shapes), columns.values(), columns, geometry_type="Polygon", crs=crs)
    return path


def timed(*arguments: object) -> tuple[str, str]:
    """Run a command of hsimap, and return its seconds by the clock and on the CPU."""
    cpu_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "hsimap", *map(str, arguments)], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before
    return f"{seconds:.1f}", f"{cpu_seconds:.1f}"


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    cube = write_cube(arguments.folder, SIDE, "bil")
    grid = hsimap.open_cube(cube).grid
    table = Table("parcels", "Command", "Seconds", "CPU seconds", publish=arguments.publish)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        result = folder / "result"
        table.add("`classify`", *timed("classify", cube, write_labels(folder), "--out", result))
        in_utm = write_parcels(folder / "utm.gpkg", grid, "EPSG:32616")
        in_degrees = write_parcels(folder / "degrees.gpkg", grid, "EPSG:4326")
        timed("export", result, "--parcels", in_utm, "--out", folder / "warm-up.csv")  # the first run compiles
        for ending in ".gpkg", ".shp", ".geojson", ".csv":
            seconds = timed("export", result, "--parcels", in_utm, "--out", folder / f"classes{ending}")
            table.add(f"Parcels to `{ending}`", *seconds)
        seconds = timed("export", result, "--parcels", in_degrees, "--out", folder / "reprojected.gpkg")
        table.add("Parcels in another CRS to `.gpkg`", *seconds)


if __name__ == "__main__":
    main()
