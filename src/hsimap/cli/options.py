"""Options that keep one name and meaning in every command."""

from pathlib import Path
from typing import Annotated

from typer import Option

Out = Annotated[Path, Option(metavar="DIR", help="The folder for the map and the report.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result. Other files are kept.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds every random choice.")]
Threads = Annotated[int | None, Option(min=1, metavar="N", help="The cores to use; all by default.")]
Tile = Annotated[
    int | None, Option(min=1, metavar="PIXELS", help="The side of a tile; 512 by default. Less takes less memory.")
]
Device = Annotated[str, Option(metavar="NAME", help="Where a network runs: auto, cpu, cuda or mps.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress and no notes.")]
