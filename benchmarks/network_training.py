"""CPU seconds and peak memory of training `sdln` and `sdln-lite` on Indian Pines, on one thread, under Linux.

Each row is a new process with its own allocator, and all train on the same batches. Warming up does not count.
"""

import multiprocessing
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from pages import Table, make_parser

import hsimap
from hsimap.core.model import Run
from hsimap.core.scene_sample import sample_scene
from hsimap.methods import make_method

#: How many steps warm up, and how many count. The smaller network comes first, so that its peak memory shows.
STEPS = {"sdln-lite": (10, 50), "sdln": (2, 2)}
TCMALLOC = {"LD_PRELOAD": "libtcmalloc_minimal.so.4", "TCMALLOC_RELEASE_RATE": "0"}


@dataclass(frozen=True)
class Variant:
    title: str
    environment: dict[str, str]
    channels_last: bool = False
    compiled: bool = False


VARIANTS = {
    "default": Variant("The default, with huge pages", {}),
    "glibc": Variant("glibc keeps its pages", {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(64 << 30)}),
    "tcmalloc": Variant("tcmalloc", TCMALLOC),
    "channels-last": Variant("tcmalloc, all layers channels-last", TCMALLOC, channels_last=True),
    "compiled": Variant("tcmalloc, channels-last, `torch.compile`", TCMALLOC, channels_last=True, compiled=True),
    "small-pages": Variant("Without huge pages", {"THP_MEM_ALLOC_ENABLE": "0"}),
}


def draw_batches(name: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The patches and the classes of each step."""
    cube = hsimap.open_cube("indian-pines")
    method = make_method(name, {})
    train, _ = hsimap.split_labels(hsimap.open_labels("indian-pines", cube), "share:0.05", 0)
    patches = method.prepare(cube, sample_scene(cube, 0), Run(device="cpu")).gather(cube, train.positions)
    rng = np.random.default_rng(0)
    batches = [rng.choice(len(train), method.batch, replace=False) for _ in range(sum(STEPS[name]))]
    return [(patches[batch].cut(), train.classes[batch]) for batch in batches]


def measure(name: str, variant: Variant, batches: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float, float]:
    """The CPU seconds of a step, the system's part of them, and the most gigabytes that this process has held."""
    network = make_method(name, {}).network(batches[0][0].shape[-1], 16)
    import torch  # after `hsimap.nets`, which sets it up

    preloaded = variant.environment.get("LD_PRELOAD", "")
    if preloaded not in Path("/proc/self/maps").read_text():
        raise SystemExit(f"Install {preloaded}, which Debian has in libtcmalloc-minimal4.")
    torch.set_num_threads(1)
    if variant.channels_last:
        network.to(memory_format=torch.channels_last)
    if variant.compiled:
        network.compile()
    optimiser = torch.optim.Adam(network.parameters())
    clock = []
    for patches, classes in batches:
        optimiser.zero_grad()
        logits = network(torch.from_numpy(patches).permute(0, 3, 1, 2))
        torch.nn.functional.cross_entropy(logits, torch.tensor(classes).long()).backward()
        optimiser.step()
        clock.append((time.process_time(), os.times().system))
    _, counted_steps = STEPS[name]
    seconds, system_seconds = np.diff(clock, axis=0)[-counted_steps:].mean(axis=0)
    peak_kibibytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return seconds, system_seconds, peak_kibibytes * 1024 / 1e9


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    options = parser.parse_args()
    batches = {name: draw_batches(name) for name in STEPS}
    header = "Variant", "`sdln`, s", "The system's part, s", "`sdln`, GB", "`sdln-lite`, ms", "`sdln-lite`, GB"
    table = Table("network-training", *header, publish=options.publish)
    for key in options.variants:
        variant = VARIANTS[key]
        spawning = multiprocessing.get_context("spawn")
        with patch.dict(os.environ, variant.environment), ProcessPoolExecutor(1, spawning) as process:
            lite, full = (process.submit(measure, name, variant, batches[name]).result() for name in STEPS)
        seconds, system_seconds, peak = full
        lite_seconds, _, lite_peak = lite
        lite_cells = f"{1000 * lite_seconds:.0f}", f"{lite_peak:.1f}"
        table.add(variant.title, f"{seconds:.1f}", f"{system_seconds:.1f}", f"{peak:.1f}", *lite_cells)


if __name__ == "__main__":
    main()
