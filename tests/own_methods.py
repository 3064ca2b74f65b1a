"""Methods as a user would write them."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from hsimap.core.cube import read_pixels

FITS = []


class Nearest(ClassifierMixin, BaseEstimator):
    """The class with the nearest mean, in the first `bands` bands."""

    def __init__(self, bands=99):
        self.bands = bands

    def fit(self, spectra, classes):
        FITS.append(len(spectra))
        self.means_ = np.stack([spectra[classes == number, : self.bands].mean(axis=0) for number in np.unique(classes)])
        return self

    def predict(self, spectra):
        return np.square(spectra[:, None, : self.bands] - self.means_).sum(axis=2).argmin(axis=1)


class Broken(Nearest):
    def fit(self, spectra, classes):
        return 1 / 0


@dataclass
class ByProtocol:
    """The method, its learner and its model in one."""

    power: int = 2

    def prepare(self, cube, sample, run):
        return ByProtocol(self.power)

    def gather(self, cube, positions):
        return read_pixels(cube, positions)

    def fit(self, features, classes, groups):
        self.means = np.stack([features[classes == number].mean(axis=0) for number in np.unique(classes)])
        return self

    def score_window(self, cube, window):
        return -(np.abs(cube.read(window)[:, :, None] - self.means) ** self.power).sum(axis=3)
