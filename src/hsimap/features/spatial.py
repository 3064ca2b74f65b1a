"""The public classes `SpatialGLMS` and `MNF`, which learn from an image and then transform any of its spectra.

They fit by the same code as the commands do. The mathematics is in `image`.
"""

from numbers import Integral
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from hsimap.core.arrays import Array
from hsimap.core.cube import ArrayCube, Bands, Cube
from hsimap.core.errors import InputError
from hsimap.core.scene_sample import SAMPLE_SIZE
from hsimap.features.base import Seed
from hsimap.features.catalogue import make_reducer
from hsimap.features.linear import LinearReducer
from hsimap.features.parameters import check_parameters
from hsimap.features.projection import Projection


class _ImageReducer(LinearReducer):
    """A linear reducer that compares adjacent pixels, and so is fitted on an image."""

    #: Its name in the commands.
    _name: ClassVar[str]

    def __init__(
        self, n_components: int | None = None, *, max_samples: int = SAMPLE_SIZE, random_state: Seed = 0
    ) -> None:
        self.n_components = n_components
        self.max_samples = max_samples
        self.random_state = random_state

    def fit(self, X: ArrayLike | Cube, y: object = None) -> Self:
        """Learn the features, and issue each of ``notes_`` as a `ReducerWarning`.

        Parameters
        ----------
        X
            An image: a `Cube`, or an array of (rows, columns, bands) with NaN at nodata.
        y
            Ignored: no reducer uses labels.

        Returns
        -------
        The reducer itself.
        """
        return super().fit(X)  # type: ignore[arg-type]

    def learn(self, X: ArrayLike | Cube) -> Self:
        """Do what `fit` does, without issuing ``notes_`` as warnings."""
        check_parameters(self.get_params())
        cube = X if isinstance(X, Cube) else self._as_cube(_with_nan(X))
        rng = check_random_state(self.random_state)
        seed = int(self.random_state if isinstance(self.random_state, Integral) else rng.randint(2**31 - 1))
        fitted = make_reducer(self._name, self.n_components, {"max_samples": self.max_samples}).fit(cube, seed)
        assert isinstance(fitted.reduction.mapping, Projection)
        self.mapping_ = fitted.reduction.mapping
        self.notes_ = list(fitted.fit_notes)
        self.fitted_positions_ = fitted.fitted_positions
        self.n_features_in_ = len(cube.bands)
        self.n_components_ = self._n_features_out = self.mapping_.size
        return self

    def _as_cube(self, values: Array) -> Cube:
        if values.ndim != 3:
            raise InputError(
                f"{type(self).__name__} compares adjacent pixels, so it is fitted on an image of rows, columns and "
                f"bands, and not on the shape {values.shape}. For a pipeline, fit it on the image first, and wrap it "
                "in sklearn.frozen.FrozenEstimator."
            )
        band_count = values.shape[2]
        cube = ArrayCube(values, Bands(band_count, tuple(range(band_count))))
        cube.name = "the image"
        return cube

    def transform(self, X: ArrayLike | Cube) -> Array:
        """Compute the features of spectra, or of a whole image.

        Parameters
        ----------
        X
            Spectra, (pixels, bands), or an image as for `fit`. They must be in the units of the fitted image.

        Returns
        -------
        The features, in the shape of ``X`` but for the last axis. They are NaN at nodata.
        """
        check_is_fitted(self, "mapping_")
        values = X.read() if isinstance(X, Cube) else _with_nan(X)
        flat = values.reshape(-1, values.shape[-1])
        spectra = validate_data(self, flat, dtype=np.float64, reset=False, ensure_all_finite=False)
        return self.mapping_(spectra).reshape(*values.shape[:-1], self.n_components_)


def _with_nan(given: ArrayLike) -> Array:
    """Return a copy in which a pixel is NaN in every band if it is masked or not finite in any."""
    is_data_array = len(getattr(given, "dims", ())) == 3  # its bands usually come first, and its nodata is not NaN
    if is_data_array or isinstance(given, str | Path):
        raise InputError("Open a file, a scene or an xarray with hsimap.open_cube first, and give the reducer that.")
    values: Array = np.ma.filled(np.ma.array(given, np.float32, copy=True, ndmin=1), np.nan)
    values[~np.isfinite(values).all(axis=-1)] = np.nan
    return values


class SpatialGLMS(_ImageReducer):
    """``glms-spatial``: our variant of `GLMS`, which takes the local structure from the image.

    The components have the largest λ of (XᵀTX + XᵀX)·a = λ(S + εI)a. X holds the standardised spectra, T their geodesic
    distances, and S what is left when each pixel is rebuilt from its 8 adjacent ones. It standardises the bands itself.

    It is fitted on an image, and transforms spectra or images. In a scikit-learn pipeline, put the fitted reducer
    first, wrapped in ``sklearn.frozen.FrozenEstimator``.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    max_samples, random_state
        Fit on at most this many pixels, up to 50,000, and seed every random choice.

    Attributes
    ----------
    mean_, components_
        Features are (x − ``mean_``) · ``components_.T``.
    n_components_, fitted_positions_, notes_
        The number of features, the rows and columns of the pixels that were fitted, and what the fit doubts.

    References
    ----------
    Zhao and Cui (2015). Hyperspectral image feature extraction algorithm based on global and local manifold structure.
    ISSN 2095-5456, 2015(4), 283–288. In Chinese.

    Examples
    --------
    Only the first band tells the two halves of this image apart, and one feature finds it.

    >>> image = np.random.default_rng(0).normal(size=(20, 20, 4))
    >>> image[:, 10:, 0] += 10
    >>> reducer = SpatialGLMS(n_components=1).fit(image)
    >>> int(np.abs(reducer.components_).argmax()), reducer.transform(image).shape
    (0, (20, 20, 1))
    """

    _name = "glms-spatial"


class MNF(_ImageReducer):
    """The minimum noise fraction: the directions in which an image has the most signal for its noise.

    The components have the largest λ of XᵀX·a = λ·N·a, where X holds the centred spectra. N is half the covariance of
    the differences between adjacent pixels. Each feature's noise has variance 1.

    It is fitted on an image, and transforms spectra or images. In a scikit-learn pipeline, put the fitted reducer
    first, wrapped in ``sklearn.frozen.FrozenEstimator``.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    max_samples, random_state
        Fit on at most this many pixels, up to 50,000, and seed every random choice.

    Attributes
    ----------
    mean_, components_
        Features are (x − ``mean_``) · ``components_.T``.
    n_components_, fitted_positions_, notes_
        The number of features, the rows and columns of the pixels that were fitted, and what the fit doubts.

    References
    ----------
    Green, Berman, Switzer and Craig (1988). A transformation for ordering multispectral data in terms of image quality
    with implications for noise removal. IEEE Transactions on Geoscience and Remote Sensing 26(1), 65–74.

    Examples
    --------
    Only the first band tells the two halves of this image apart, and one feature finds it.

    >>> image = np.random.default_rng(0).normal(size=(20, 20, 4))
    >>> image[:, 10:, 0] += 10
    >>> reducer = MNF(n_components=1).fit(image)
    >>> int(np.abs(reducer.components_).argmax()), reducer.transform(image[0]).shape
    (0, (20, 1))
    """

    _name = "mnf"
