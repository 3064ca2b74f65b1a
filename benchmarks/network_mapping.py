"""Seconds to map Indian Pines with shared work, against the same weights patch by patch.

The slow side is timed on a sample of pixels, at its best batch size, and scaled to the scene. Each
network is trained for one step only: its speed does not depend on its weights.
"""

import time

import numpy as np
import torch
from pages import Table, make_parser

import hsimap
from hsimap.core.model import Run
from hsimap.core.parallel import running
from hsimap.core.scene_sample import sample_scene
from hsimap.methods import make_method

SAMPLED_PIXELS = {"sdln": 32, "sdln-lite": 1024, "ssrn": 512, "dbda": 256}


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


@torch.inference_mode()
def patch_by_patch(network: torch.nn.Module, patches: torch.Tensor, batch: int) -> np.ndarray:
    return torch.cat([network(part) for part in patches.split(batch)]).numpy()


def main() -> None:
    options, cube = make_parser(__doc__).parse_args(), hsimap.open_cube("indian-pines")
    everywhere = np.random.default_rng(0).permutation(cube.grid.window.positions().reshape(-1, 2))
    table = Table(
        "network-mapping",
        "Method",
        "Whole scene, s",
        "Patch by patch, s",
        "Ratio",
        "Largest difference in a logit",
        publish=options.publish,
    )
    for name, count in SAMPLED_PIXELS.items():
        positions = np.vstack([[0, 0], [144, 144], everywhere[: count - 2]])
        learner = make_method(name, {"epochs": 1}).prepare(cube, sample_scene(cube, 0), Run(device="cpu"))
        patches = learner.gather(cube, positions)
        with running():
            model = learner.fit(patches[np.arange(16)], np.arange(16), np.arange(16))
            shared, fast = timed(model.score_window, cube, cube.grid.window)
            cut = torch.tensor(patches.cut()).permute(0, 3, 1, 2)
            trials = [timed(patch_by_patch, model.network, cut, batch) for batch in (1, 4, 32)]
        slow = min(seconds for _, seconds in trials) * len(everywhere) / count
        difference = np.abs(shared[tuple(positions.T)] - trials[0][0]).max()
        table.add(f"`{name}`", f"{fast:.2f}", f"{slow:.0f}", f"{slow / fast:.0f}", f"{difference:.0e}")


if __name__ == "__main__":
    main()
