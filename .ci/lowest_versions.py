"""Print pip constraints that hold each dependency, those of the extras too, at its lower bound in pyproject.toml."""

import re
import tomllib
from pathlib import Path

BOUNDED = re.compile(r"(?P<name>[\w.-]+)(\[.*\])?>=(?P<version>[\d.]+)(,<[\d.]+)?(?P<marker>;.*)?")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["app"] + extras["nets"] + extras["cluster"]:
    if not (found := BOUNDED.fullmatch(requirement)):
        raise SystemExit(f"pyproject.toml: write '{requirement}' as NAME>=VERSION, so that its bound can be tested.")
    print(f"{found['name']}=={found['version']}{found['marker'] or ''}")
