"""The chain from a cube to class scores as one value, before it has seen a scene.

`classify` and `compare` make one from what the user names, and a `PreparedScene` carries it out.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

from hsimap.core.errors import InputError
from hsimap.core.merging import MergeSource
from hsimap.core.messages import listing
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Method
from hsimap.features.catalogue import REDUCERS, SceneReducer, make_reducer
from hsimap.methods.choosing import choose_method, settings_of, with_settings
from hsimap.model.preprocessing import BRIGHTNESS

_REDUCER_PREFIX = "reduce."


@dataclass(frozen=True)
class Pipeline:
    """Brightness, then the outlier clip, then any reducer, then the method, then any merge and minimum area."""

    method: Method
    reducer: SceneReducer | None = None
    brightness: str = "keep"
    merge: MergeSource | None = None
    min_area: MinimumArea | None = None

    @property
    def settings(self) -> dict[str, object]:
        """Its method's, and its reducer's as ``dims`` and ``reduce.KEY``. ``brightness`` is None if that is kept."""
        settings = {"brightness": None if self.brightness == "keep" else self.brightness} | settings_of(self.method)
        if self.reducer is None:
            return settings
        of_reducer = {_REDUCER_PREFIX + key: value for key, value in self.reducer.settings.items()}
        return settings | {"dims": self.reducer.dims} | of_reducer

    def setting_named(self, key: str) -> str | None:
        """Which of its settings a key means, if any."""
        return next((name for name in (key, "dims" if key == "features" else key) if name in self.settings), None)

    def changed(self, key: str, value: object) -> Self:
        """With one setting changed. The value may be text as typed on a command line."""
        if key in settings_of(self.method):
            return replace(self, method=with_settings(self.method, {key: value}))
        if key == "brightness":
            if (brightness := str(value).strip().lower().replace("ize", "ise")) not in BRIGHTNESS:
                raise InputError(f"The setting brightness takes one of {listing(BRIGHTNESS)}, not '{value}'.")
            return replace(self, brightness=brightness)
        if self.reducer and self.setting_named(key) == "dims":
            return replace(self, reducer=make_reducer(f"{self.reducer.name}:{value}", settings=self.reducer.settings))
        if self.reducer and key.startswith(_REDUCER_PREFIX):
            settings = self.reducer.settings | {key.removeprefix(_REDUCER_PREFIX): value}
            return replace(self, reducer=make_reducer(self.reducer.name, self.reducer.dims, settings))
        raise InputError(self._no_setting(key))

    def _no_setting(self, key: str) -> str:
        if key.startswith(_REDUCER_PREFIX):
            return f"{key} is a setting for a reducer, and none was chosen. Add --reduce NAME."
        if get_close_matches(key, ["brightness"], cutoff=0.8):
            return f"There is no setting '{key}'. Did you mean brightness?"
        has = f"The method {self.method.name} has no setting '{key}'. It has: {listing(self.settings)}."
        return f"{has} For the reducer, write reduce.{key}." if _REDUCER_PREFIX + key in self.settings else has


def make_pipeline(method: Any, reduce: Any = None, settings: Mapping[str, object] | None = None) -> Pipeline:
    """From text such as ``glms:20+svm@c=10``, a method of the user's, or a pair of a reducer and either of those.

    >>> pipeline = make_pipeline("pca:5+forest@trees=10", settings={"brightness": "normalise"})
    >>> pipeline.reducer.dims, pipeline.method, pipeline.brightness
    (5, Forest(trees=10, max_pixels=20000), 'normalise')
    """
    reducers = [] if reduce is None else [reduce]
    if isinstance(method, tuple) and len(method) == 2:
        reducers, method = [*reducers, method[0]], method[1]
    typed: dict[str, str] = {}
    if isinstance(method, str):
        steps, typed = split_settings(method)
        typed.pop("key", None)  # only `compare` has runs to reuse
        reducer, _, method = (part.strip() for part in steps.rpartition("+"))
        reducers += [reducer] if reducer else []
        name, _, dims = method.lower().partition(":")
        if name in REDUCERS and (not dims or dims.isdigit()):
            raise InputError(f"{method} is a reducer, and needs a method after it, as in {method}+svm.")
    if len(reducers) > 1:
        raise InputError(f"A method takes one reducer, and {listing(reducers)} are given. Leave one out.")
    pipeline = Pipeline(choose_method(method), make_reducer(reducers[0]) if reducers else None)
    for key, value in {**(settings or {}), **typed}.items():
        pipeline = pipeline.changed(key, value)
    return pipeline


def split_settings(text: str) -> tuple[str, dict[str, str]]:
    """
    >>> split_settings("pca:5+svm @ c=10")
    ('pca:5+svm', {'c': '10'})
    """
    steps, *settings = text.split("@")
    pairs = (setting.partition("=") for setting in settings)
    return steps.strip(), {key.strip(): value.strip() for key, _, value in pairs}
