"""``pytest --without-extras`` leaves out the tests that need an optional package or a browser."""

import re

import pytest

from hsimap.core.errors import MissingExtraError

PACKAGES = ("torch", "skimage", "dask", "distributed", "playwright", "xarray", "rioxarray", "geopandas", "pandas")
IMPORTS_ONE = re.compile(rf"^(import|from) ({'|'.join(PACKAGES)}|browsers|hsimap\.(nets|app))\b", re.MULTILINE)


class WithoutExtras:
    def pytest_ignore_collect(self, collection_path):
        if collection_path.match("hsimap/app"):
            return True
        return (collection_path.suffix == ".py" and bool(IMPORTS_ONE.search(collection_path.read_text()))) or None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        with pytest.MonkeyPatch.context() as patch:
            # At its making, since the command and `compare` would catch the error itself.
            patch.setattr(MissingExtraError, "__init__", lambda _, message, **values: pytest.skip(message))
            try:
                return (yield)
            except ModuleNotFoundError as error:
                if error.name not in PACKAGES:
                    raise
                pytest.skip(str(error))


def pytest_addoption(parser):
    parser.addoption("--without-extras", action="store_true", help="Leave out the tests that need an extra.")


def pytest_configure(config):
    if config.getoption("without_extras"):
        config.pluginmanager.register(WithoutExtras())
