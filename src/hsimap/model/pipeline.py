"""The user's choice of method, reducer and settings as one value, before anything is fitted.

`classify` and `compare` make a `Pipeline` from text such as ``pca:5+svm@c=10``. A `PreparedScene` carries it out.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

from hsimap.core.errors import InputError
from hsimap.core.merging import MergeSource
from hsimap.core.messages import Option, listing
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Method
from hsimap.features.catalogue import REDUCERS, SceneReducer, make_reducer
from hsimap.methods.choosing import choose_method, settings_of, with_settings
from hsimap.model.preprocessing import parse_brightness

#: A reducer's settings are written with this prefix, which tells them from the method's.
_REDUCER_PREFIX = "reduce."


@dataclass(frozen=True)
class Pipeline:
    """The steps from a cube to a map, with their settings.

    They run in this order: brightness, the outlier clip, the reducer, the method, the merge of classes, and the
    removal of patches below the minimum area. The clip has no settings.
    """

    method: Method
    reducer: SceneReducer | None = None
    brightness: str = "keep"
    merge: MergeSource | None = None
    min_area: MinimumArea | None = None

    @property
    def settings(self) -> dict[str, object]:
        """All the settings by name: ``brightness``, the method's, and the reducer's as ``dims`` and ``reduce.KEY``.

        ``brightness`` is None unless the spectra are normalised.
        """
        settings: dict[str, object] = {"brightness": None if self.brightness == "keep" else self.brightness}
        settings |= settings_of(self.method)
        if self.reducer:
            settings["dims"] = self.reducer.dims
            settings |= {_REDUCER_PREFIX + key: value for key, value in self.reducer.settings.items()}
        return settings

    def setting_named(self, key: str) -> str | None:
        """Return the name in `settings` that a key means, or None.

        ``features`` means the reducer's ``dims``, unless the method has a setting of that name.
        """
        if key in self.settings:
            return key
        if key == "features" and "dims" in self.settings:
            return "dims"
        return None

    def changed(self, key: str, value: object) -> Self:
        """Return the pipeline with one setting changed. The value may be text as typed on a command line."""
        if key in settings_of(self.method):
            return replace(self, method=with_settings(self.method, {key: value}))
        if key == "brightness":
            return replace(self, brightness=parse_brightness(value))
        if self.reducer and self.setting_named(key) == "dims":
            return replace(self, reducer=make_reducer(f"{self.reducer.name}:{value}", settings=self.reducer.settings))
        if self.reducer and key.startswith(_REDUCER_PREFIX):
            settings = self.reducer.settings | {key.removeprefix(_REDUCER_PREFIX): value}
            return replace(self, reducer=make_reducer(self.reducer.name, self.reducer.dims, settings))
        raise self._unknown_setting_error(key)

    def _unknown_setting_error(self, key: str) -> InputError:
        if key.startswith(_REDUCER_PREFIX):
            return InputError(
                "{key} is a setting for a reducer, and none was chosen. Add {reduce}.",
                key=key,
                reduce=Option("reduce", "NAME"),
            )
        if get_close_matches(key, ["brightness"], cutoff=0.8):
            return InputError(f"There is no setting '{key}'. Did you mean brightness?")
        message = f"The method {self.method.name} has no setting '{key}'. It has: {listing(self.settings)}."
        if _REDUCER_PREFIX + key in self.settings:
            message += f" For the reducer, write {_REDUCER_PREFIX}{key}."
        return InputError(message)


def make_pipeline(method: Any, reduce: Any = None, settings: Mapping[str, object] | None = None) -> Pipeline:
    """Make a pipeline from what `classify` takes.

    ``method`` is text of the form ``REDUCER+METHOD@KEY=VALUE``, a method of the user's, or a pair of a reducer and
    either of those. A setting in the text overrides the same one in ``settings``.

    >>> pipeline = make_pipeline("pca:5+forest@trees=10", settings={"brightness": "normalise"})
    >>> pipeline.reducer.dims, pipeline.method, pipeline.brightness
    (5, Forest(trees=10, max_pixels=20000), 'normalise')
    """
    reducers = [] if reduce is None else [reduce]
    if isinstance(method, tuple) and len(method) == 2:
        paired_reducer, method = method
        reducers.append(paired_reducer)
    settings_in_text: dict[str, str] = {}
    if isinstance(method, str):
        steps, settings_in_text = split_settings(method)
        settings_in_text.pop("key", None)  # it tells `compare` which stored runs to reuse, and changes no map
        reducer_in_text, method = _split_steps(steps)
        if reducer_in_text:
            reducers.append(reducer_in_text)
    if len(reducers) > 1:
        raise InputError(f"A method takes one reducer, and {listing(reducers)} are given. Leave one out.")
    pipeline = Pipeline(choose_method(method), make_reducer(reducers[0]) if reducers else None)
    for key, value in {**(settings or {}), **settings_in_text}.items():
        pipeline = pipeline.changed(key, value)
    return pipeline


def split_settings(text: str) -> tuple[str, dict[str, str]]:
    """Divide a method's text into its steps and the settings that follow them, each after an ``@``.

    >>> split_settings("pca:5+svm @ c=10")
    ('pca:5+svm', {'c': '10'})
    """
    steps, *assignments = text.split("@")
    settings = {}
    for assignment in assignments:
        key, _, value = assignment.partition("=")
        settings[key.strip()] = value.strip()
    return steps.strip(), settings


def _split_steps(steps: str) -> tuple[str, str]:
    """Divide text such as ``pca:5+svm`` into the reducer, which may be empty, and the method."""
    reducer, _, method = steps.rpartition("+")
    method = method.strip()
    name, _, dims = method.lower().partition(":")
    if name in REDUCERS and (not dims or dims.isdigit()):
        raise InputError(f"{method} is a reducer, and needs a method after it, as in {method}+svm.")
    return reducer.strip(), method
