"""Where a network runs, and in which precision it trains."""

import torch

from hsimap.core.errors import InputError
from hsimap.core.parallel import thread_budget


def pick_device(name: str) -> torch.device:
    """``auto`` takes a GPU if there is one."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, there in present.items() if there)
    if not present[name]:
        raise InputError(f"PyTorch {torch.__version__} finds no {name} device here. Use --device cpu, or auto.")
    if name == "cuda":
        # Otherwise the same seed gives other weights, and maps are made with a 10-bit mantissa.
        torch.backends.cudnn.deterministic, torch.backends.cudnn.allow_tf32 = True, False
    return torch.device(name)


def device_name(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(torch.cpu.get_capabilities().get(flag) for flag in ("amx_bf16", "avx512_bf16"))


def use_thread_budget() -> None:
    """Give PyTorch the cores that this thread may use: all of them, or one inside a parallel loop."""
    torch.set_num_threads(thread_budget())
