"""Choosing the device that a network runs on, which is the CPU, a CUDA card or Apple's MPS, and suiting it to that."""

import logging
from functools import cache

import torch
from torch import Tensor, nn

from hsimap.core.errors import InputError
from hsimap.core.exhaustion import memory_message
from hsimap.core.messages import Option
from hsimap.core.process_state import ignoring_warnings
from hsimap.nets.sharing import exclusive_use


def pick_device(name: str) -> torch.device:
    """Return the device ``cpu``, ``cuda`` or ``mps``, and raise an error if it does not work here.

    ``auto`` takes a CUDA card that works, or else the CPU. It never takes MPS, where PyTorch has silent faults.
    """
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    is_available = torch.backends.mps.is_available() if name == "mps" else torch.cuda.is_available()
    if not is_available:
        raise InputError(
            "PyTorch {version} finds no {device} device here. Use {cpu}, or auto.",
            version=torch.__version__,
            device=name,
            cpu=Option("device", "cpu"),
        )
    if name == "mps":
        return torch.device("mps")
    fault = _cuda_fault()
    if fault is None:
        return torch.device("cuda")
    cause = f"PyTorch {torch.__version__} cannot run on this graphics card ({fault})."
    if name == "cuda":
        raise InputError(
            "{cause} Install a build of PyTorch that supports the card, or use {cpu}.",
            cause=cause,
            cpu=Option("device", "cpu"),
        )
    _note_once(f"Note: {cause} The CPU is used. To use the card, install a build of PyTorch that supports it.")
    return torch.device("cpu")


def _cuda_fault() -> str | None:
    """Try the CUDA card, and return the first line of its error, or None if it works.

    PyTorch calls a card available even if it has no kernels for it, so this runs one of its own and one of cuDNN's.
    """
    device = torch.device("cuda")
    try:
        with exclusive_use(device), ignoring_warnings(UserWarning):  # PyTorch warns of the same fault, at length
            image = torch.ones(1, 1, 3, 3, device=device)
            nn.functional.conv2d(image, image).item()
    except Exception as error:  # its type differs between versions of PyTorch
        if memory_message(error):  # the card is full, which does not mean that it is unsupported
            raise
        return str(error).strip().partition("\n")[0].rstrip(".")
    return None


@cache
def _note_once(note: str) -> None:
    logging.getLogger("hsimap").warning(note)


def device_name(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def has_bfloat16(device: torch.device) -> bool:
    """Whether to train in bfloat16, which is done only on CUDA cards that compute it natively.

    On a CPU with such instructions it is less accurate than float32, and no faster.
    """
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def adapt_to(device: torch.device, network: nn.Module) -> None:
    """On MPS, make the inputs of every batch normalisation channels-first. Other devices need no change.

    With channels-last inputs, MPS gives wrong gradients (PyTorch's issue 175189).
    """
    if device.type == "mps":
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
                layer.register_forward_pre_hook(_channels_first)


def _channels_first(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].contiguous()
