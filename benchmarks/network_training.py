"""CPU seconds of one training step of `sdln` on Indian Pines, on one core, against the plain module `SDLN`.

Both train on the same batches. The first step, which warms up, does not count.
"""

import os
import time

import numpy as np
import torch
from pages import Table, make_parser
from torch.nn import functional

import hsimap
from hsimap.core.model import Run
from hsimap.core.scene_sample import sample_scene
from hsimap.methods import make_method


def seconds_of_step(network: torch.nn.Module, batches: list) -> np.ndarray:
    """The medians of all the CPU time, and of the system's part of it."""
    optimiser, times = torch.optim.Adam(network.parameters()), []
    for patches, classes in batches:
        optimiser.zero_grad()
        functional.cross_entropy(network(patches), classes).backward()
        optimiser.step()
        times.append((time.process_time(), os.times().system))
    return np.median(np.diff(times, axis=0), axis=0)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--steps", type=int, default=4, help="how many steps count, up to 14 (default: 4)")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cube, method = hsimap.open_cube("indian-pines"), make_method("sdln", {})
    train, _ = hsimap.split_labels(hsimap.open_labels("indian-pines", cube), "share:0.05", 0)
    patches = method.prepare(cube, sample_scene(cube, 0), Run(device="cpu")).gather(cube, train.positions)
    drawn = np.random.default_rng(0).permutation(len(train))[: (options.steps + 1) * method.batch]
    batches = [
        (torch.tensor(patches[batch].cut()).permute(0, 3, 1, 2), torch.tensor(train.classes[batch]).long())
        for batch in drawn.reshape(-1, method.batch)
    ]
    steps = method.epochs * round(len(train) / method.batch)
    plain, ours = (seconds_of_step(build(200, 16), batches) for build in (hsimap.nets.SDLN, method.network))
    header = "Network", "Step, s", "The system's part, s", "Times as fast", f"{steps:,} steps, hours"
    table = Table("network-training", *header, publish=options.publish)
    for name, (step, system) in {"The plain module": plain, "`sdln`": ours}.items():
        table.add(name, f"{step:.2f}", f"{system:.2f}", f"{plain[0] / step:.2f}", f"{step * steps / 3600:.1f}")


if __name__ == "__main__":
    main()
