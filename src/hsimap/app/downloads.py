"""The files that the page offers once there is a result, among them one archive with all that the client gets.

Each is made from the opened result when it is asked for. So they all agree, also after the map was edited in a GIS,
and none lies in the folder to go stale.
"""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from hsimap.core.errors import InputError
from hsimap.report.page import PAGE_FILE, REVIEW_FILE
from hsimap.results.result import Result
from hsimap.results.store import AREAS_FILE, CLIENT_RASTERS, ZONES_FILE

_EXPORTS = ("map.pdf", "map.png", "polygons.gpkg")
_ARCHIVES = {
    "result.zip": (PAGE_FILE, "map.pdf", *CLIENT_RASTERS, "polygons.gpkg", AREAS_FILE, ZONES_FILE),
    "geotiff.zip": CLIENT_RASTERS,  # a GeoTIFF keeps its class names in a file beside it
}
_TITLES = {
    "result.zip": "All for the client (ZIP)",
    PAGE_FILE: "Report (HTML)",
    "map.pdf": "Printed map (PDF)",
    "map.png": "Printed map (PNG)",
    "geotiff.zip": "GeoTIFF with its class names (ZIP)",
    "polygons.gpkg": "Polygons (GeoPackage)",
    AREAS_FILE: "Areas (CSV)",
    ZONES_FILE: "Areas by district (CSV)",
    REVIEW_FILE: "Your own review, not for the client (HTML)",
}


def offered_downloads(result: Result) -> dict[str, str]:
    """Return the title of each file that can be made of a result, by the file's name."""
    has_table = {AREAS_FILE: result.areas, ZONES_FILE: result.zones or (result.areas and result.areas.zones)}
    return {name: title for name, title in _TITLES.items() if has_table.get(name, True)}


def download(result: Result, name: str) -> bytes:
    # Matplotlib is slow to load, and the app's start must not wait for it.
    from hsimap.workflows.exporting.export import export

    if name not in offered_downloads(result):
        raise InputError("The result has no such file.")
    members = _ARCHIVES.get(name, (name,))
    with TemporaryDirectory() as temporary:
        folder = Path(temporary) / "result"
        if not set(members) <= set(_EXPORTS):
            result.save(folder)
        for member in set(members) & set(_EXPORTS):
            export(result, folder / member)
        if name not in _ARCHIVES:
            return (folder / name).read_bytes()
        content = BytesIO()
        with ZipFile(content, "w", ZIP_DEFLATED) as archive:
            for path in filter(Path.exists, map(folder.joinpath, members)):
                archive.write(path, path.name)
        return content.getvalue()
