"""Turning what a user gives as ``method`` into a `Method`, and reading or changing any method's settings.

A user may name a built-in method, or bring their own: a scikit-learn classifier, a `PatchNet`, or an object that
follows the method protocol. Their own may also be named by its import path, as ``package.module:factory``.
"""

import ast
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hsimap.core.errors import InputError
from hsimap.core.model import Method
from hsimap.core.settings import YES_AND_NO, parse_setting
from hsimap.methods import is_built_in, make_method
from hsimap.methods.custom.estimator import Estimator
from hsimap.methods.custom.protocol import CustomMethod
from hsimap.methods.networks.presets import PatchMethod


def choose_method(given: Any) -> Method:
    """Make a method from a built-in one's name, from an import path with a colon, or from the user's own object."""
    if not isinstance(given, str):
        return _as_method(given, name=getattr(given, "__name__", type(given).__name__))
    if ":" in given:
        return _import_method(given)
    return make_method(given.lower())


def _import_method(path: str) -> Method:
    """Import ``package.module:factory``. The working folder is searched too, after all that is installed."""
    working_folder = str(Path.cwd())
    if working_folder not in sys.path:
        sys.path.append(working_folder)
    try:
        found = resolve_name(path)
    except Exception as error:
        raise InputError(
            f"'{path}' cannot be imported: {type(error).__name__}: {error}. Name a method of yours as "
            "package.module:factory, without .py, and a reducer with its method, as in glms:20+svm."
        ) from error
    return _as_method(found, path)


def _as_method(given: Any, name: str) -> Method:
    """Wrap a user's object so that it follows the method protocol. ``name`` is what errors call it.

    The object is a method, a classifier, or a class or function that makes one of those from no arguments.
    """
    if hasattr(given, "forward") and not hasattr(given, "predict"):
        raise InputError(f"{name} is a PyTorch module. Wrap its class, as in hsimap.PatchNet(MyNet, patch=9).")
    is_factory_function = callable(given) and not hasattr(given, "fit") and not hasattr(given, "prepare")
    if isinstance(given, type) or is_factory_function:
        try:
            given = given()
        except Exception as error:
            raise InputError(f"{name} raised {type(error).__name__} when called with no arguments: {error}") from error
    if is_built_in(given) or isinstance(given, PatchMethod):
        return given
    if hasattr(given, "prepare"):
        return CustomMethod(given)
    if hasattr(given, "fit") and hasattr(given, "predict"):
        return Estimator(given)
    raise InputError(
        f"{name} gives a {type(given).__name__}, which is no method. Give a classifier with fit and predict, "
        "an hsimap.PatchNet, or an object with prepare."
    )


def settings_of(method: Any) -> dict[str, object]:
    """A method's settings by name: a classifier's parameters, or the fields that a dataclass takes and shows."""
    if isinstance(method, CustomMethod):
        return settings_of(method.wrapped)
    if isinstance(method, Estimator):
        return method.parameters
    if not is_dataclass(method):
        return {}
    return {field.name: getattr(method, field.name) for field in fields(method) if field.init and field.repr}


def with_settings(method: Any, settings: Mapping[str, object]) -> Method:
    """Copy a method with some of its settings changed. Values may be text as typed on a command line."""
    if isinstance(method, CustomMethod):
        return CustomMethod(with_settings(method.wrapped, settings))
    current = settings_of(method)
    if isinstance(method, Estimator):
        parameters = {name: _literal(value, current[name]) for name, value in settings.items()}
        return Estimator(method.fresh_estimator(parameters))
    fields_by_name = {field.name: field for field in fields(method)}
    changes = {}
    for name, value in settings.items():
        field = fields_by_name[name]
        has_parser = "parse" in field.metadata  # our own settings do, and the fields of a user's dataclass do not
        changes[name] = parse_setting(field, value) if has_parser else _literal(value, current[name])
    return replace(method, **changes)


def _literal(value: object, current: object = None) -> object:
    """Read text as the Python value that it spells. If the ``current`` value is a bool, yes and no count as bools too.

    >>> [_literal(text) for text in ("1e3", "false", "none", "no")], _literal("no", True)
    ([1000.0, False, None, 'no'], False)
    """
    if not isinstance(value, str):
        return value
    if isinstance(current, bool):
        value = YES_AND_NO.get(value.strip().lower(), value)
    if value.lower() in ("true", "false", "none"):
        value = value.title()
    try:
        return ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return value
