"""Benchmark scenes that can be given by name in place of a file."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hsimap.core.labels import ClassStyle
from hsimap.io.raster import Raster, array_raster


@dataclass(frozen=True)
class Scene:
    cube: Raster
    truth: Raster


def _indian_pines() -> Scene:
    from tensorly.datasets import load_indian_pines

    data = load_indian_pines()
    truth, wavelengths = data["ticks"]
    names = (
        "Alfalfa Corn-notill Corn-mintill Corn Grass-pasture Grass-trees Grass-pasture-mowed Hay-windrowed Oats "
        "Soybean-notill Soybean-mintill Soybean-clean Wheat Woods Buildings-Grass-Trees-Drives Stone-Steel-Towers"
    )
    credit = "Indian Pines and its labels: Baumgardner, Biehl and Landgrebe 2015, doi:10.4231/R7RX991C, CC BY 3.0."
    cube = array_raster("indian-pines", np.asarray(data["tensor"]), "installed scene")
    styles = {str(value): ClassStyle(name, None) for value, name in enumerate(names.split(), start=1)}
    return Scene(
        replace(cube, wavelengths_nm=np.array(wavelengths), notes=(credit,)),
        replace(array_raster("indian-pines", truth), styles=styles),
    )


SCENES: dict[str, Callable[[], Scene]] = {"indian-pines": _indian_pines}
