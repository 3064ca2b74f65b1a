"""Sensor products built from their published layouts.

Each writer stores whole numbers, (rows, columns, bands), so that they read back divided by 10,000, at
`centres(bands)`, on the grid NORTH_UP in UTM. `cloud` is a mask of the pixels to flag. It returns the path to give.
"""

import h5py
import numpy as np
from factories import NORTH_UP, UTM, write_envi, write_tiff
from rasterio.crs import CRS

WKT = CRS.from_string(UTM).to_wkt()
ENMAP = "ENMAP01-____L2A-DT0000001234_20220724T104526Z_002_V010402_20240101T000000Z"
DESIS = "DESIS-HSI-L2A-DT0707652640_011-20220404T193259-V0220"


def centres(bands):
    return 400.5 + 50 * np.arange(bands)


def braces(values):
    return "{" + ", ".join(map(str, values)) + "}"


def write_emit(folder, cube, cloud=None, table=None, good=None, wavelengths=None):
    """The swath is the map turned by a quarter, unless `table` gives the lookup's rows and columns."""
    swath = cube if table else np.rot90(cube)
    rows, columns = table or (np.rot90(index + 1, -1) for index in np.indices(swath.shape[:2]))
    with h5py.File(path := folder / "EMIT_L2A_RFL_001_20241006T165148_2428011_003.nc", "w") as file:
        file["reflectance"] = np.where(swath == -9999, swath, swath / 10_000).astype("f4")
        file["reflectance"].attrs["_FillValue"] = np.float32([-9999])
        file["sensor_band_parameters/wavelengths"] = np.float32(wavelengths or centres(cube.shape[2]))
        if good:
            file["sensor_band_parameters/good_wavelengths"] = np.uint8(good)
        file["location/glt_y"], file["location/glt_x"] = np.int32(rows), np.int32(columns)
        file.attrs.update(geotransform=NORTH_UP.to_gdal(), spatial_ref=np.bytes_(WKT))
    if cloud is not None:
        with h5py.File(folder / path.name.replace("RFL", "MASK"), "w") as file:
            flags = np.zeros((*swath.shape[:2], 8), "f4")
            flags[..., 0], flags[..., [2, 7]] = np.rot90(cloud), 1  # water and the aggregate must not count
            file["mask"] = flags
            names = ["Cloud flag", "Cirrus flag", "Water flag", "Spacecraft Flag", "Dilated Cloud Flag"]
            file["sensor_band_parameters/mask_bands"] = [*names, "AOD550", "H2O (g cm-2)", "Aggregate Flag"]
    return path


def write_prisma(folder, cube, cloud=None, corners_at=0.5, level="D"):
    """The detectors take the bands in turn, so they overlap. Each has an empty slot and a scale of its own."""
    rows, columns, bands = cube.shape
    with h5py.File(path := folder / f"PRS_L2{level}_STD_20200627.he5", "w") as file:
        group = file.create_group(f"HDFEOS/SWATHS/PRS_L2{level}_HCO/Data Fields")
        for first, (name, factor) in enumerate((("Vnir", 1), ("Swir", 2))):
            own = np.insert(factor * cube[..., first::2][..., ::-1], 0, 0, axis=2).transpose(0, 2, 1)
            group[f"{name.upper()}_Cube"] = own.astype("u2")
            errors = np.full(own.shape, 2, "u1")  # negative reflectance, which is no fault
            errors[:, 1] = 1  # nor is one invalid band
            group[f"{name.upper()}_PIXEL_L2_ERR_MATRIX"] = (
                errors if cloud is None else np.where(cloud[:, None], 1, errors)
            )
            file.attrs[f"List_Cw_{name}"] = np.float32([0, *centres(bands)[first::2][::-1]])
            file.attrs.update({f"L2Scale{name}Min": 0.0, f"L2Scale{name}Max": 6.5535 / factor})
        for corner, x, y in ("UL", corners_at, corners_at), ("LR", columns - corners_at, rows - corners_at):
            file.attrs[f"Product_{corner}corner_easting"] = np.float32(NORTH_UP.c + 30 * x)
            file.attrs[f"Product_{corner}corner_northing"] = np.float32(NORTH_UP.f - 30 * y)
        file.attrs["Epsg_Code"] = np.uint32(32633)
    return path


def write_enmap(folder, cube, cloud=None, image="SPECTRAL_IMAGE.TIF", metadata="METADATA.XML", empty=()):
    (folder := folder / ENMAP).mkdir()
    if image.endswith("BSQ"):
        place = "{UTM, 1, 1, 400000, 5800000, 30, 30, 33, North, WGS-84}"
        write_envi(folder / f"{ENMAP}-{image}", cube, "bsq", "<i2", map_info=place)
    else:
        write_tiff(folder / f"{ENMAP}-{image}", cube.astype("i2"))
    bands = "".join(
        f'<bandID number="{number}"><wavelengthCenterOfBand>{centre}</wavelengthCenterOfBand>'
        "<GainOfBand>0.0001</GainOfBand><OffsetOfBand>0</OffsetOfBand></bandID>"
        for number, centre in reversed(list(enumerate(centres(cube.shape[2]), start=1)))
    )
    means = "".join(f'<bandID number="{number}"><mean>-1000000</mean></bandID>' for number in empty)
    (folder / f"{ENMAP}-{metadata}").write_text(
        f"<level_X><product><bandStatistics>{means}</bandStatistics></product>"
        f"<specific><bandCharacterisation>{bands}</bandCharacterisation></specific></level_X>"
    )
    if cloud is not None:
        left = np.arange(cube.shape[1]) < 2
        cog = "_COG" * ("COG" in image)
        for part, flags in (
            ("CLOUD", cloud & left),
            ("CLOUDSHADOW", cloud & ~left),
            ("CIRRUS", 2 * np.eye(*cloud.shape)),
        ):
            write_tiff(folder / f"{ENMAP}-QL_QUALITY_{part}{cog}.TIF", flags.astype("u1"))
    return folder


def write_desis(folder, cube, cloud=None):
    bands = cube.shape[2]
    scale = {"data_gain_values": braces([0.0001] * bands), "data_offset_values": braces([0] * bands)}
    raw = folder / f"{DESIS}-SPECTRAL_IMAGE.raw"
    write_envi(raw, cube, dtype="<i2", file_type="TIFF", wavelength=braces(centres(bands)), **scale)
    raw.unlink()
    if cloud is not None:
        flags = np.zeros((*cloud.shape, 10), "u1")
        flags[..., 5], flags[..., 1] = cloud, 1
        write_tiff(folder / f"{DESIS}-QL_QUALITY-2.tif", flags)
    return write_tiff(raw.with_suffix(".tif"), cube.astype("i2"))


def write_neon(folder, cube, windows=((1340, 1445), (1790, 1955))):
    with h5py.File(path := folder / "NEON_D02_SERC_DP3_reflectance.h5", "w") as file:
        group = file.create_group("SERC/Reflectance")
        data = group.create_dataset("Reflectance_Data", data=cube.astype("i2"), chunks=(3, 2, 2), compression="gzip")
        data.attrs.update(Scale_Factor=10_000.0, Data_Ignore_Value=[-9999.0])
        group.attrs.update(Band_Window_1_Nanometers=windows[0], Band_Window_2_Nanometers=windows[1])
        group["Metadata/Spectral_Data/Wavelength"] = np.float32(centres(cube.shape[2]))
        group["Metadata/Coordinate_System/EPSG Code"] = b"32633"
        place = b"UTM,  1.000,  1.000,  400000.00,  5800000.0,  30.0,  30.0,  33,  North,  WGS-84,  units=Meters, 0"
        group["Metadata/Coordinate_System/Map_Info"] = place
    return path


def write_tanager(folder, cube, cloud=None, place="GRIDS", zone=None, good=None, kind="surface_reflectance"):
    rows, columns, bands = cube.shape
    with h5py.File(path := folder / "20250101_ortho_sr_hdf5.h5", "w") as file:
        group = file.create_group(f"HDFEOS/{place}/HYP/Data Fields")
        group[kind] = np.where(cube == -9999, cube, cube / 10_000).astype("f4").transpose(2, 0, 1)
        group[kind].attrs.update(_FillValue=-9999, wavelengths=centres(bands), good_wavelengths=good or [1] * bands)
        if cloud is not None:
            top = np.arange(rows)[:, None] < 2
            group["nodata_pixels"], group["beta_cloud_mask"] = np.uint8(cloud & top), np.uint8(cloud & ~top)
        if zone is None:
            group.parent.attrs["epsg_code"] = 32633
        file["HDFEOS INFORMATION/StructMetadata.0"] = np.bytes_(
            f"GROUP=GRID_1\n\t\tXDim={columns}\n\t\tYDim={rows}\n\t\tUpperLeftPointMtrs=(400000.00,5800000.00)\n"
            f"\t\tLowerRightMtrs=({400000 + 30 * columns}.00,{5800000 - 30 * rows}.00)\n\t\tZoneCode={zone or 33}\n"
        )
    return path


def write_aviris(folder, cube):
    with h5py.File(path := folder / "AV320240905t182749_RFL_ORT.nc", "w") as file:
        file["reflectance/reflectance"] = np.where(cube == -9999, cube, cube / 10_000).astype("f4").transpose(2, 0, 1)
        file["reflectance/reflectance"].attrs["_FillValue"] = np.float32([-9999])
        file["reflectance/wavelength"], file["transverse_mercator"] = np.float32(centres(cube.shape[2])), 0
        file["transverse_mercator"].attrs.update(spatial_ref=WKT, GeoTransform=" ".join(map(str, NORTH_UP.to_gdal())))
    return path


def write_netcdf(folder, cube):
    """As xarray writes one, with columns before rows for good measure."""
    rows, columns, bands = cube.shape
    with h5py.File(path := folder / "export.nc", "w") as file:
        file["values"], file["spatial_ref"] = cube.astype("i2").T, 0
        file["values"].attrs.update(scale_factor=0.0001, grid_mapping="spatial_ref")
        file["spatial_ref"].attrs["crs_wkt"] = WKT
        x, y = NORTH_UP.c + 15 + 30 * np.arange(columns), NORTH_UP.f - 15 - 30 * np.arange(rows)
        for axis, (name, values) in enumerate({"wavelength": centres(bands) / 1000, "x": x, "y": y}.items()):
            file[name] = values
            file[name].make_scale()
            file["values"].dims[axis].attach_scale(file[name])
    return path


WITH_MASKS = [write_emit, write_prisma, write_enmap, write_desis, write_tanager]
ALL = [*WITH_MASKS, write_neon, write_aviris, write_netcdf]
