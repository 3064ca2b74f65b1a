"""The site's configuration. Its source is the whole checkout, so that the pages' links also work as plain Markdown."""

import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

import hsimap
import hsimap.nets

project, release = "hsimap", hsimap.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst", "docs/*.ipynb"]
exclude_patterns = [".*", "build"]

myst_heading_anchors = 3
nb_execution_mode = "off"  # run_examples.py runs it
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_custom_sections = [("Attributes", "params_style")]  # several may share one description
napoleon_use_param = napoleon_use_rtype = False
default_role = "py:obj"
toc_object_entries_show_parents = "hide"
smartquotes = False  # it would turn an option's two hyphens into a dash

html_theme = "furo"
html_title = f"hsimap {release}"
html_show_copyright = html_copy_source = False

#: The other methods of these classes are for hsimap's own use.
MEMBERS = {"Cube": ["read", "spectra_at", "shape", "parts"], "Labels": ["groups"], "PaperTable": ["latex", "markdown"]}
WITHOUT_MEMBERS = {"Bands", "Classifier", "Description", "Grid", "LandClass", "Layer", "Note", "PatchNet", "Window"}


def list_the_api(app: Sphinx, name: str, source: list[str]) -> None:
    """Fill docs/api.rst with every public name."""
    entries = {"call": "", "class": "", "network": ""}
    for public in sorted(hsimap.__all__):
        if public.islower():
            entries["call"] += f".. autofunction:: hsimap.{public}\n"
        else:
            members = "" if public in WITHOUT_MEMBERS else f"   :members: {', '.join(MEMBERS.get(public, []))}\n"
            entries["class"] += f".. autoclass:: hsimap.{public}\n{members}"
    entries["network"] = "".join(f".. autoclass:: hsimap.nets.{public}\n" for public in hsimap.nets.__all__)
    if name == "docs/api":
        source[0] = re.sub(r"\.\. every (\w+)", lambda place: entries[place[1]], source[0])


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """The sidebar follows the README's table of pages."""
    if name == root_doc:
        for part, links in re.findall(r"(?m)^\| (\w+) \| (\[.*) \|$", source[0]):
            pages = "".join(f"{title} <{page}>\n" for title, page in re.findall(r"\[(.+?)\]\((\S+)\.\w+\)", links))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {part}\n\n{pages}```\n"


def add_index_page(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("source-read", list_the_api)
    app.connect("build-finished", add_index_page)
