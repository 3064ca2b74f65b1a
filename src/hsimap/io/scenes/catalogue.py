"""The benchmark scenes that can be given by name: where their files are, and what their classes are called.

Indian Pines comes with hsimap, in a packed form that this module reads. The others are downloaded on first use.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.grid import Window
from hsimap.core.labels import ClassStyle
from hsimap.core.notes import Note
from hsimap.io.rasters.axes import INTERLEAVES
from hsimap.io.rasters.formats import existing, open_raster
from hsimap.io.rasters.raster import Raster, Request, array_raster
from hsimap.io.scenes.downloads import PublicFile

# The scenes' home at the University of the Basque Country, and then its mirrors.
_HOME = "https://www.ehu.eus/ccwintco/uploads/"
_HYBRID = "https://raw.githubusercontent.com/gokriznastic/HybridSN/master/data/"
_COLLECTION = "https://media.githubusercontent.com/media/Sellifake/Hyperspectral_Image_Datasets_Collection/main/data/"
_HAUT = "https://raw.githubusercontent.com/mhaut/HSI-datasets/master/Classification/"
_CAI = "https://raw.githubusercontent.com/AngryCai/GraphConvSC/master/HSI_Datasets/"

_INDIAN_PINES_CREDIT = Note(
    "Indian Pines and its labels: Baumgardner, Biehl and Landgrebe 2015, doi:10.4231/R7RX991C, CC BY 3.0.",
    level="credit",
)
_FIRST_WRAPPED = 65525  # in the KSC cube, where it stands for −11

INDIAN_PINES_FILE = Path(__file__).with_name("data") / "indian_pines.npz"
#: The weights of `predicted_band` are whole numbers, in which this stands for 1.
WEIGHT_UNIT = 2**12

_SALINAS_CLASSES = (
    "Brocoli_green_weeds_1, Brocoli_green_weeds_2, Fallow, Fallow_rough_plow, Fallow_smooth, Stubble, Celery, "
    "Grapes_untrained, Soil_vinyard_develop, Corn_senesced_green_weeds, Lettuce_romaine_4wk, Lettuce_romaine_5wk, "
    "Lettuce_romaine_6wk, Lettuce_romaine_7wk, Vinyard_untrained, Vinyard_vertical_trellis"
)


@dataclass(frozen=True)
class Scene:
    """A benchmark scene.

    ``classes`` has the customary names of the classes from 1 up, separated by commas. ``cube`` and ``truth`` are the
    files of the image and of its ground truth. They are None for Indian Pines, which comes with hsimap.
    """

    classes: str
    cube: PublicFile | None = None
    truth: PublicFile | None = None


SCENES = {
    "indian-pines": Scene(
        "Alfalfa, Corn-notill, Corn-mintill, Corn, Grass-pasture, Grass-trees, Grass-pasture-mowed, Hay-windrowed, "
        "Oats, Soybean-notill, Soybean-mintill, Soybean-clean, Wheat, Woods, Buildings-Grass-Trees-Drives, "
        "Stone-Steel-Towers"
    ),
    "pavia-university": Scene(
        "Asphalt, Meadows, Gravel, Trees, Painted metal sheets, Bare Soil, Bitumen, Self-Blocking Bricks, Shadows",
        PublicFile(
            "PaviaU.mat",
            "28447fa87f7a5797845e9a189c0da85e23b1d06a4ba7361e5ff44efbf834d2fb",
            (_HOME + "e/ee/", _HYBRID, _COLLECTION + "Pavia/"),
        ),
        PublicFile(
            "PaviaU_gt.mat",
            "23f6a426928f9b32984adffe659e29f554f9fb6c93b5a107528d308d5087a829",
            (_HOME + "5/50/", _HYBRID, _COLLECTION + "Pavia/"),
        ),
    ),
    "ksc": Scene(
        "Scrub, Willow swamp, Cabbage palm hammock, Cabbage palm/oak hammock, Slash pine, Oak/broadleaf hammock, "
        "Hardwood swamp, Graminoid marsh, Spartina marsh, Cattail marsh, Salt marsh, Mud flats, Water",
        PublicFile(
            "KSC.mat",
            "b1ad011cfdb65c853e4f9f6108ca4774467d87f90a5c23b74ff3a2984a3b4786",
            (_HOME + "2/26/", _COLLECTION + "KSC/"),
        ),
        PublicFile(
            "KSC_gt.mat",
            "a1d6ab9293691006bd4d9742d1a1e1c141b1aaa5fbc5fa128b33c1d09038510b",
            (_HOME + "a/a6/", _COLLECTION + "KSC/", _HAUT),
        ),
    ),
    "salinas": Scene(
        _SALINAS_CLASSES,
        PublicFile(
            "Salinas_corrected.mat",
            "5ec1c0d22f56d18ecd336f8e35735863c0f160682e04e0c18ef3f89a3334d87d",
            (_HOME + "a/a3/", _HYBRID, _COLLECTION + "Salinas/"),
        ),
        PublicFile(
            "Salinas_gt.mat",
            "ecfab4d31ef5553f097943235d8ea502038eb4a2067b2ad10b33e37c949955e2",
            (_HOME + "f/fa/", _HYBRID, _COLLECTION + "Salinas/"),
        ),
    ),
    "salinas-a": Scene(
        _SALINAS_CLASSES,
        PublicFile(
            "SalinasA_corrected.mat",
            "d75684ed3ab71a1024cee0f9db9061f50a3523a92ff5edfbbb1eed976b9f1721",
            (_HOME + "1/1a/", _CAI),
        ),
        PublicFile(
            "SalinasA_gt.mat",
            "17814c1d3296c0e29b27f320f2c4174d2a68adb87e376abe78f02923e2c2e454",
            (_HOME + "a/aa/", _CAI),
        ),
    ),
}


def scene_cube(name: str, request: Request, data: str | Path | None) -> Raster:
    """Open a scene's image. ``data`` is a folder in which to look for its file before the cache and the network."""
    file = SCENES[name].cube
    if file is None:
        values, _, wavelengths = _indian_pines()
        raster = array_raster(name, values, "installed scene")
        return replace(raster, wavelengths_nm=wavelengths, notes=(_INDIAN_PINES_CREDIT,))
    path = existing(file.fetch(data))
    raster = open_raster(path, replace(request, order=request.order or INTERLEAVES["bip"]))
    return unwrap_if_ksc(replace(raster, name=name), path)


def scene_truth(name: str, variable: str | None, data: str | Path | None) -> Raster:
    """Open a scene's ground truth as a raster of class ids, with the names of the classes."""
    scene = SCENES[name]
    if scene.truth is None:
        _, truth, _ = _indian_pines()
        raster = array_raster(name, truth)
    else:
        raster = open_raster(existing(scene.truth.fetch(data)), Request(2, variable))
    class_names = scene.classes.split(", ")
    styles = {str(value): ClassStyle(class_name, None) for value, class_name in enumerate(class_names, start=1)}
    return replace(raster, name=name, styles=styles)


def unwrap_if_ksc(raster: Raster, path: Path) -> Raster:
    """Restore the small negative values of the public KSC cube, which wrapped round when it was saved as unsigned.

    The raster of any other file is returned as it is.
    """
    if path.name.lower() != "ksc.mat":
        return raster

    def read(window: Window) -> Array:
        values = raster.read(window).astype(np.float32)
        return np.where(values >= _FIRST_WRAPPED, values - 2**16, values)

    note = Note(
        "{file}: values of {first:,} and above are small negative ones that wrapped round.",
        file=raster.name,
        first=_FIRST_WRAPPED,
    )
    return replace(raster, dtype=np.dtype(np.float32), read=read).noting(note)


@cache
def _indian_pines() -> tuple[Array, Array, Array]:
    """Unpack Indian Pines. Returns the cube as rows × columns × bands, the ground truth, and the band centres in nm.

    The cube is compressed without loss by linear prediction: the file holds only the residuals of `predicted_band`.
    Each residual plus 128 is a 16-bit integer. All their low bytes come first, then all the high ones, packed by zlib.
    """
    with np.load(INDIAN_PINES_FILE) as file:
        packed_residuals = file["errors"]
        weights = file["weights"]
        truth = file["truth"]
        wavelengths = file["wavelengths"]
    low_bytes, high_bytes = np.frombuffer(zlib.decompress(packed_residuals), np.uint8).reshape(2, len(weights), -1)
    bands = high_bytes.view(np.int8) * 256.0 + low_bytes - 128  # bands × pixels, and so far only the residuals
    for number in range(len(bands)):
        bands[number] += predicted_band(bands, number, weights[number])
    planes = bands.astype(np.uint16).reshape(-1, *truth.shape)
    return np.moveaxis(planes, 0, 2), truth, wavelengths


def predicted_band(bands: Array, number: int, weights: Array) -> Array:
    """Predict one row of ``bands`` (bands × pixels) as a constant plus a weighted sum of the rows just before it.

    The first of the ``weights`` is the constant. Every sum is a whole number, so all machines get the same result.
    """
    earlier = bands[max(0, number + 1 - len(weights)) : number]
    constant = weights[0]
    factors = weights[1 : 1 + len(earlier)].astype(np.float64)
    return np.rint((constant + np.einsum("b,bp->p", factors, earlier)) / WEIGHT_UNIT)
