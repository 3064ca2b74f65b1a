"""Where a network runs, and in which precision it trains."""

import logging
from functools import cache

import torch
from torch import Tensor, nn

from hsimap.core.errors import InputError
from hsimap.core.exhaustion import memory_message
from hsimap.core.process_state import ignoring_warnings
from hsimap.nets.sharing import turn_on


def pick_device(name: str) -> torch.device:
    """``auto`` takes a CUDA card that works, or else the CPU. It never takes MPS, where PyTorch has silent faults."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not (torch.backends.mps.is_available() if name == "mps" else torch.cuda.is_available()):
        raise InputError(f"PyTorch {torch.__version__} finds no {name} device here. Use --device cpu, or auto.")
    if name == "mps":
        return torch.device("mps")
    if (fault := _cuda_fault()) is None:
        return torch.device("cuda")
    cause = f"PyTorch {torch.__version__} cannot run on this graphics card ({fault})."
    if name == "cuda":
        raise InputError(f"{cause} Install a build of PyTorch that supports the card, or use --device cpu.")
    _note_once(f"Note: {cause} The CPU is used. To use the card, install a build of PyTorch that supports it.")
    return torch.device("cpu")


def _cuda_fault() -> str | None:
    """PyTorch calls a card available even if it has no kernels for it, so run one of its own and one of cuDNN's."""
    device = torch.device("cuda")
    try:
        with turn_on(device), ignoring_warnings(UserWarning):  # of the same fault, at length
            image = torch.ones(1, 1, 3, 3, device=device)
            nn.functional.conv2d(image, image).item()
    except Exception as error:  # its type differs between versions of PyTorch
        if memory_message(error):
            raise
        return str(error).strip().partition("\n")[0].rstrip(".")
    return None


@cache
def _note_once(note: str) -> None:
    logging.getLogger("hsimap").warning(note)


def device_name(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def has_bfloat16(device: torch.device) -> bool:
    """Only CUDA cards that compute it themselves. On a CPU that does, it was less accurate and no faster."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def adapt_to(device: torch.device, network: nn.Module) -> None:
    """On MPS, batch normalisation of channels-last values gives wrong gradients (PyTorch's issue 175189)."""
    if device.type == "mps":
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
                layer.register_forward_pre_hook(_channels_first)


def _channels_first(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].contiguous()
