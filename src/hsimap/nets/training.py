"""The one training loop: seeded, with progress, and resumable."""

import logging
import time
from collections.abc import Callable
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hsimap.core.errors import OutputError, reading
from hsimap.core.parallel import report_progress
from hsimap.core.settings import Recipe
from hsimap.nets.devices import adapt_to, has_bfloat16
from hsimap.nets.sharing import budgeted_threads, seeded, turn_on

CHECKPOINT_SECONDS = 30


def train(
    build: Callable[[], nn.Module],
    loss: Callable[[nn.Module, int], Tensor],
    recipe: Recipe,
    *,
    seed: int,
    device: torch.device,
    title: str,
    checkpoint: Path | None = None,
    on_estimate: Callable[[float], None] | None = None,
    on_resume: Callable[[float], None] | None = None,
) -> nn.Module:
    """Train a new network and return it in evaluation mode, with the weights of the last step.

    ``loss(network, step)`` must depend on nothing but its arguments and PyTorch's random numbers, which
    are seeded afresh for each step. A run resumed from ``checkpoint`` then ends with the very weights of
    an unbroken one. ``on_estimate`` is told early on how many seconds remain, and ``on_resume`` how many
    the checkpoint's steps had taken.
    """
    bfloat16 = has_bfloat16(device)
    seeds = np.random.SeedSequence(seed).generate_state(recipe.steps + 1).tolist()
    with budgeted_threads():
        with seeded(seeds[-1], device):
            network = build().to(device).train()
            adapt_to(device, network)
            optimiser = _optimiser(network, recipe)
            first, earlier = _resume(checkpoint, network, optimiser)
        norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
        if on_resume:
            on_resume(earlier)
        if first:
            logging.getLogger("hsimap").warning(f"{title}: resuming after step {first:,} of {recipe.steps:,}.")
        started = saved = time.monotonic()
        for step in range(first, recipe.steps):
            began = time.monotonic()
            report_progress(title, step, recipe.steps)
            for group in optimiser.param_groups:
                group["lr"] = recipe.rate(step)
            for norm in norms:  # a plain mean at first, so that a short run forgets the made-up starting statistics
                norm.momentum = max(0.1, 1 / (step + 1))
            with seeded(seeds[step], device):
                optimiser.zero_grad()
                with torch.autocast(device.type, torch.bfloat16) if bfloat16 else nullcontext():
                    value = loss(network, step)
                torch.autograd.backward(value)
                optimiser.step()
            now = time.monotonic()
            if on_estimate and step == first + 1:  # the very first step also warms up
                on_estimate((now - began) * (recipe.steps - step))
            if checkpoint and (now - saved > CHECKPOINT_SECONDS or step + 1 == recipe.steps):
                with turn_on(device):
                    _save(checkpoint, step + 1, earlier + now - started, network, optimiser)
                saved = now
    report_progress(title, recipe.steps, recipe.steps)
    return network.eval().requires_grad_(False)


def _optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    kernels = [parameter for parameter in network.parameters() if parameter.ndim == 4]
    others = [parameter for parameter in network.parameters() if parameter.ndim != 4]
    penalty = {"weight_decay": 2 * recipe.kernel_penalty} if recipe.kernel_penalty else {}
    groups = [{"params": kernels, **penalty}, {"params": others}]
    return getattr(torch.optim, recipe.optimiser)(groups, lr=recipe.rate(0), **recipe.options)


def _save(path: Path, step: int, seconds: float, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    content, draft = BytesIO(), path.with_suffix(".draft")
    states = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
    torch.save({"step": step, "seconds": seconds, **states}, content)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content.getvalue())
        draft.replace(path)
    except OSError as error:
        raise OutputError(f"Cannot write a checkpoint to {path.parent}: {error}. Check the space there.") from error


def _resume(path: Path | None, network: nn.Module, optimiser: torch.optim.Optimizer) -> tuple[int, float]:
    if path is None or not path.exists():
        return 0, 0.0
    with reading(path, "a checkpoint", "Delete it to start the training afresh."):
        stored = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(stored["network"])
        optimiser.load_state_dict(stored["optimiser"])
        return int(stored["step"]), float(stored["seconds"])
