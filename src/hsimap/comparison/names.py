"""The names that a paper gives our methods, scenes and splits, such as ``GLMS (20) + SVM`` for ``glms:20+svm``.

A row of a comparison has a *name*, by which Python and the command know it, and a *title*, which its tables show.
"""

import re
from collections import Counter
from collections.abc import Mapping

from hsimap.core.messages import File, counted
from hsimap.model.pipeline import split_settings

_METHODS = {
    "context": "Context (hsimap)",
    "sdln": "SDLN",
    "sdln-lite": "SDLN-lite",
    "ssrn": "SSRN",
    "dbda": "DBDA",
    "presnet": "pResNet",
    "mdgcn": "MDGCN",
    "svm": "SVM",
    "forest": "Random forest",
    "position": "Nearest label",
}
_REDUCERS = {
    **{name: name.upper() for name in ("glms", "pca", "mnf", "lle", "le", "npe", "lpp", "lltsa", "spp")},
    "glms-spatial": "Spatial GLMS",
    "isomap": "Isomap",
    "isometric-projection": "Isometric projection",
}
#: The rows that the papers' experiments name in words.
_ROWS_OF_THE_PAPERS = {
    "glms, exact": "GLMS, exact",
    "no reduction": "No reduction",
    "no dense connections": "No dense connections",
    "no separable convolution": "No separable convolution",
    "neither": "Neither",
}
_SCENES = {
    "indian-pines": "Indian Pines",
    "pavia-university": "Pavia University",
    "ksc": "Kennedy Space Center",
    "salinas": "Salinas",
    "salinas-a": "Salinas-A",
}
#: The form of the name of a comparison that ships with hsimap, which is no local path.
SHIPPED_NAME = re.compile(f"(sdln|glms)/({'|'.join(_SCENES)})/[a-z0-9-]+")
_SWEPT = {
    "dims": "number of features",
    "features": "number of features",
    "patch": "patch size",
    "share": "training share",
    "count": "training pixels per class",
}
_SYMBOLS = {"c": "C", "gamma": "γ"}
#: The settings that count something, and read better as in ``47 epochs``.
_COUNTED = {"epochs": "epoch", "steps": "step", "trees": "tree"}
#: The settings that say how a comparison treats a row, or that a title shows elsewhere.
_UNSHOWN = ("runs", "key", "dims")


def method_title(text: str, is_ours: bool = True) -> str:
    """Write a method's text as a paper would. Unless the method ``is_ours``, only its reducer gets another name.

    >>> method_title("glms:20+svm@gamma=0.02"), method_title("dbda@epochs=47@runs=1"), method_title("pca+mine:make")
    ('GLMS (20) + SVM (γ = 0.02)', 'DBDA (47 epochs)', 'PCA + mine:make')
    """
    steps, settings = split_settings(text)
    reducer, _, method = steps.rpartition("+")
    title = _METHODS.get(method.lower(), method) if is_ours else method
    shown = [_setting_text(key, value) for key, value in settings.items() if key not in _UNSHOWN]
    if shown:
        title += f" ({', '.join(shown)})"
    if not reducer:
        return title
    name, _, dims = reducer.partition(":")
    dims = settings.get("dims", dims)
    reducer_title = _REDUCERS.get(name.lower(), name)
    return f"{reducer_title} ({dims}) + {title}" if dims else f"{reducer_title} + {title}"


def _setting_text(key: str, value: str) -> str:
    if key in _COUNTED and value.isdecimal():
        return counted(int(value), _COUNTED[key])
    return f"{_SYMBOLS.get(key, key)} = {value}"


def title_in_a_paper(row: str) -> str:
    """Return the title of a row of the papers' experiments. In the GLMS paper a row is named by its reducer alone."""
    return _ROWS_OF_THE_PAPERS.get(row) or _REDUCERS.get(row) or method_title(row)


def distinct(titles: Mapping[str, str]) -> dict[str, str]:
    """Let the rows that would have the same title keep their names."""
    uses = Counter(titles.values())
    return {name: title if uses[title] == 1 else name for name, title in titles.items()}


def scene_title(scene: str) -> str:
    if scene.startswith("<"):  # an array has no name of its own
        return "the scene"
    return _SCENES.get(scene) or File(scene).words_for("client")


def sweep_title(sweep: str) -> str:
    return _SWEPT.get(sweep, sweep)


def rule_in_words(rule: str) -> str:
    """Say what a split's rule trains on.

    >>> rule_in_words("share:0.05"), rule_in_words("mine.npz")
    ('a random 5% of the labels for training', 'the split mine.npz')
    """
    name, _, size = rule.partition(":")
    if name == "share" and size.replace(".", "", 1).isdecimal():
        return f"a random {100 * float(size):g}% of the labels for training"
    in_words = {
        "count": f"{size} random training pixels per class",
        "polygons": f"{size} training squares per class",
        "blocks": f"up to {size} training pixels per class, tested in other blocks",
        "fields": f"up to {size} training pixels per class, tested in other fields",
        "given test labels": "separate test labels",
    }
    return in_words.get(name, f"the split {rule}")
