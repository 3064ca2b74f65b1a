"""Choosing and sharing a GPU, with stand-ins for the hardware."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import attrgetter

import pytest
import torch
from factories import fields, squares

import hsimap
from hsimap.nets import SDLN, devices, sharing
from hsimap.nets.devices import adapt_to, has_bfloat16, pick_device

CUBE, TRUTH = fields(24, 36, bands=8)
CPU, CUDA, MPS = map(torch.device, ("cpu", "cuda", "mps"))
SETTINGS = {"filters": 4, "patch": 3, "steps": 2, "features": 4}


@pytest.fixture
def card(monkeypatch):
    """A CUDA card that computes on the CPU, or raises the error that is put in this list."""
    errors, ones = [], torch.ones

    def ones_on_card(*shape, device=None, **options):
        if device == CUDA and errors:
            raise errors[0]
        return ones(*shape, **options)

    monkeypatch.setattr(torch, "ones", ones_on_card)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    devices._note_once.cache_clear()
    return errors


def test_auto_never_takes_mps(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (pick_device("auto"), pick_device("mps")) == (CPU, MPS)


def test_auto_takes_a_card_that_works(card, caplog):
    assert pick_device("auto") == pick_device("cuda") == CUDA
    assert not caplog.messages


def test_a_card_without_kernels_gives_the_cpu_with_a_note_or_a_refusal(card, caplog):
    card.append(RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging..."))
    with pytest.raises(hsimap.InputError, match=r"on the device\)\. Install a build .* device=\"cpu\""):
        pick_device("cuda")
    assert pick_device("auto") == pick_device("auto") == CPU
    (note,) = caplog.messages
    assert "no kernel image" in note
    assert "The CPU is used" in note


def test_a_full_card_is_not_taken_for_an_unsupported_one(card):
    card.append(RuntimeError("CUDA error: out of memory"))
    with pytest.raises(RuntimeError, match="out of memory"):
        pick_device("auto")


def test_only_a_card_that_computes_in_bfloat16_trains_in_it(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True, "avx512_bf16": True}, raising=False)
    assert not has_bfloat16(CPU)
    assert not has_bfloat16(MPS)
    for capability, expected in ((7, 5), False), ((8, 0), True):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _, capability=capability: capability)
        assert has_bfloat16(CUDA) == expected


def test_on_mps_batch_normalisation_never_sees_channels_last_values():
    network, patches, layouts = SDLN(8, 3, 4).eval(), torch.randn(2, 8, 5, 5), []
    expected = network(patches)
    adapt_to(MPS, network)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.register_forward_hook(lambda _, inputs, __: layouts.append(inputs[0].is_contiguous()))
    torch.testing.assert_close(network(patches), expected)
    assert layouts == [True] * 6


@pytest.mark.parametrize("device", [CUDA, MPS], ids=str)
def test_one_thread_at_a_time_has_the_gpu_and_cudnn_is_left_as_it_was(device):
    with ThreadPoolExecutor(1) as other, sharing.exclusive_use(device):
        assert not other.submit(sharing._gpu.acquire, blocking=False).result()
        assert torch.backends.cudnn.deterministic
        if hasattr(torch.backends.cudnn, "conv"):
            assert torch.backends.cudnn.conv.fp32_precision == "ieee"
        else:
            assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cudnn.deterministic
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="needs PyTorch 2.9")
@pytest.mark.parametrize("precision", ["ieee", "tf32"])
@pytest.mark.parametrize("owner", ["", ".cudnn", ".cudnn.conv", ".cudnn.rnn", ".cuda.matmul"])
def test_a_caller_may_have_set_the_precision_of_floats(request, owner, precision):
    settings = attrgetter(f"backends{owner}")(torch)
    request.addfinalizer(partial(setattr, settings, "fp32_precision", settings.fp32_precision))
    settings.fp32_precision = precision
    before = torch.backends.cudnn.conv.fp32_precision
    with sharing.exclusive_use(CUDA):
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == before
    assert settings.fp32_precision == precision


@pytest.mark.parametrize("device", [CUDA, MPS], ids=str)
def test_the_random_numbers_of_a_gpu_are_seeded_and_put_back(monkeypatch, device):
    backend, states = getattr(torch, device.type), ["the user's"]
    monkeypatch.setattr(backend, "get_rng_state", lambda: states[-1])
    for name in "set_rng_state", "manual_seed":
        monkeypatch.setattr(backend, name, states.append)
    with sharing.seeded(7, device):
        assert states[-1] == 7
    assert states[-1] == "the user's"


@pytest.mark.parametrize(("method", "settings"), [("sdln-lite", SETTINGS), ("mdgcn", {"superpixels": 9, "steps": 2})])
def test_every_layer_runs_under_the_lock_of_the_gpu(monkeypatch, method, settings):
    exclusive_use, lock, held = sharing.exclusive_use, threading.RLock(), []
    monkeypatch.setattr(sharing, "_gpu", lock)
    for module in "nets.sharing", "nets.training", "methods.networks.patch_model":
        monkeypatch.setattr(f"hsimap.{module}.exclusive_use", lambda _: exclusive_use(CUDA))
    with torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: held.append(lock._is_owned())):
        hsimap.classify(CUBE, squares(TRUTH), method, settings=settings, device="cpu", threads=2, tile=18)
    assert held
    assert all(held)
