"""The training loop of all the networks. It is seeded, reports its progress, and can resume from a checkpoint."""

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
from hsimap.nets.sharing import budgeted_threads, exclusive_use, seeded

CHECKPOINT_SECONDS = 30  # between checkpoints
_NORM_MOMENTUM = 0.1  # PyTorch's default for the running statistics of batch normalisation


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

    Parameters
    ----------
    build
        Makes the untrained network.
    loss
        ``loss(network, step)`` must depend on nothing but its arguments and PyTorch's random numbers, which are seeded
        afresh for each step. A resumed training then ends with the very weights of an unbroken one.
    title
        Names the training in the progress and in the log.
    checkpoint
        The file that the training is saved to now and then, and is resumed from if it exists.
    on_estimate
        Is told, early on, about how many seconds remain.
    on_resume
        Is told how many seconds the checkpoint's steps had taken, which is 0 without one.
    """
    uses_bfloat16 = has_bfloat16(device)
    *step_seeds, build_seed = np.random.SeedSequence(seed).generate_state(recipe.steps + 1).tolist()
    with budgeted_threads():
        with seeded(build_seed, device):
            network = build().to(device).train()
            adapt_to(device, network)
            optimiser = _optimiser(network, recipe)
            first_step, resumed_seconds = _resume(checkpoint, network, optimiser)
        norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
        if on_resume:
            on_resume(resumed_seconds)
        if first_step:
            logging.getLogger("hsimap").warning(f"{title}: resuming after step {first_step:,} of {recipe.steps:,}.")

        start_time = last_save_time = time.monotonic()
        for step in range(first_step, recipe.steps):
            step_start_time = time.monotonic()
            report_progress(title, step, recipe.steps)
            for group in optimiser.param_groups:
                group["lr"] = recipe.rate(step)
            for norm in norms:  # a plain mean at first, so that a short run forgets the made-up starting statistics
                norm.momentum = max(_NORM_MOMENTUM, 1 / (step + 1))
            with seeded(step_seeds[step], device):
                optimiser.zero_grad()
                with torch.autocast(device.type, torch.bfloat16) if uses_bfloat16 else nullcontext():
                    step_loss = loss(network, step)
                torch.autograd.backward(step_loss)
                optimiser.step()

            now = time.monotonic()
            if on_estimate and step == first_step + 1:  # the very first step is slower, since it also warms up
                on_estimate((now - step_start_time) * (recipe.steps - step))
            is_last_step = step + 1 == recipe.steps
            if checkpoint and (is_last_step or now - last_save_time > CHECKPOINT_SECONDS):
                with exclusive_use(device):
                    _save(checkpoint, step + 1, resumed_seconds + now - start_time, network, optimiser)
                last_save_time = now
    report_progress(title, recipe.steps, recipe.steps)
    return network.eval().requires_grad_(False)


def _optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    """Make the recipe's optimiser. Its kernel penalty applies only to the 4-D parameters, which are convolutions'."""
    kernels = [parameter for parameter in network.parameters() if parameter.ndim == 4]
    others = [parameter for parameter in network.parameters() if parameter.ndim != 4]
    penalty = {"weight_decay": 2 * recipe.kernel_penalty} if recipe.kernel_penalty else {}  # λw² has the gradient 2λw
    groups = [{"params": kernels, **penalty}, {"params": others}]
    optimiser_class = getattr(torch.optim, recipe.optimiser)
    return optimiser_class(groups, lr=recipe.rate(0), **recipe.options)


def _save(path: Path, step: int, seconds: float, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    """Write a checkpoint under another name and then rename it, so that an interruption leaves the last one whole."""
    draft = path.with_suffix(".draft")
    content = BytesIO()
    states = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
    torch.save({"step": step, "seconds": seconds, **states}, content)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content.getvalue())
        draft.replace(path)
    except OSError as error:
        raise OutputError(
            "Cannot write a checkpoint to {folder}: {cause}. Check the space there.", folder=path.parent, cause=error
        ) from error


def _resume(path: Path | None, network: nn.Module, optimiser: torch.optim.Optimizer) -> tuple[int, float]:
    """Load any checkpoint into the network and the optimiser. Returns how many steps and seconds it holds."""
    if path is None or not path.exists():
        return 0, 0.0
    with reading(path, "a checkpoint", "Delete it to start the training afresh."):
        stored = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(stored["network"])
        optimiser.load_state_dict(stored["optimiser"])
        return int(stored["step"]), float(stored["seconds"])
