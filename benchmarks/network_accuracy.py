"""Train one method on Indian Pines for some seeds, and keep each run's figures and settings as JSON.

The model is the one that `hsimap classify` maps with; the held-out fold is left out, since the test
pixels judge the model here. Repeating a stopped command resumes it.
"""

import argparse
import json
import platform
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

import hsimap
from hsimap.accuracy.metrics import measure
from hsimap.core.model import Method, Run
from hsimap.core.parallel import running
from hsimap.core.sample import sample_scene
from hsimap.methods import make_method
from hsimap.nets.devices import has_bfloat16, pick_device


def run_once(method: Method, split: str, run: Run) -> dict:
    cube = hsimap.open_cube("indian-pines")
    train, test = hsimap.split_labels(hsimap.open_labels("indian-pines", cube), split, run.seed)
    trained, classes = np.unique(train.classes, return_inverse=True)
    learner = method.prepare(cube, sample_scene(cube, run.seed), run)
    start = time.perf_counter()
    model = learner.fit(learner.gather(cube, train.positions), classes, train.groups)
    seconds = time.perf_counter() - start
    predicted = trained[model.score_window(cube, cube.grid.window)[tuple(test.positions.T)].argmax(axis=1)]
    accuracy = measure(test.classes, predicted, test.groups, [entry.name for entry in test.legend], run.seed)
    figures = {name: round(getattr(accuracy, name), 5) for name in ("overall", "average", "kappa")}
    return {"seed": run.seed, **figures, "fit_seconds_since_last_start": round(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method")
    parser.add_argument("--out", type=Path, required=True, help="the JSON file")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--split", default="share:0.05")
    parser.add_argument("--seeds", type=int, default=10, help="how many seeds (default: 10)")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()

    method, device = (
        make_method(options.method, dict(text.split("=") for text in options.set)),
        pick_device(options.device),
    )
    hardware = torch.cuda.get_device_name() if device.type == "cuda" else torch.cpu.get_capabilities().get("cpu_name")
    setup = {
        "method": method.name,
        "settings": asdict(method),
        "scene": "indian-pines",
        "split": options.split,
        "device": f"{device.type}: {hardware or platform.machine()}",
        "threads": options.threads or torch.get_num_threads(),
        "precision": "bfloat16" if has_bfloat16(device) else "float32",
        "torch": torch.__version__,
    }
    stored = json.loads(options.out.read_text()) if options.out.exists() else setup | {"runs": []}
    runs = stored.pop("runs")
    if stored != setup:
        raise SystemExit(f"{options.out} holds runs with another set-up. Choose another --out.")
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        if all(run["seed"] != seed for run in runs):
            with running(options.threads):
                runs.append(
                    run_once(method, options.split, Run(seed, device.type, options.out.with_suffix(".partial")))
                )
            options.out.write_text(json.dumps(setup | {"runs": runs}, indent=1) + "\n")
    for name in "overall", "average", "kappa":
        values = 100 * np.array([run[name] for run in runs])
        print(f"{name} {values.mean():.2f} ± {values.std():.2f}", end="; ")
    print(f"{len(runs)} runs")


if __name__ == "__main__":
    main()
