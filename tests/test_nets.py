"""The networks as PyTorch modules."""

import pytest
import torch
from torch.nn import functional

from hsimap import InputError
from hsimap.nets import DBDA, MDGCN, SDLN, SSRN, PResNet
from hsimap.nets.sdln_lite import SDLNWithSimilarVote


@pytest.mark.parametrize(
    ("network", "arguments", "count"),
    [
        (SDLN, (200, 16), 720_552),
        (SDLN, (16, 16, 16), 25_984),
        (SSRN, (200, 16), 364_168),
        (SSRN, (103, 9), 216_537),
        (DBDA, (200, 16), 382_328),
        (DBDA, (103, 9), 206_353),
        (PResNet, (200, 16), 1_125_936),
        (PResNet, (103, 9), 1_110_169),
        (MDGCN, (200, 16), 13_068),
        (MDGCN, (103, 9), 6_807),
    ],
)
def test_parameter_counts(network, arguments, count):
    assert sum(parameter.numel() for parameter in network(*arguments).parameters()) == count


def plain_sdln(network, patches):
    """SDLN in training mode as its paper draws it, with 3-D convolutions on (n, 1, rows, columns, bands)."""

    def unit(layers, values, weight=None, **options):
        conv, norm, _ = layers
        values = functional.conv3d(values, conv.weight[:, :, None] if weight is None else weight, **options)
        return functional.batch_norm(values, None, None, norm.weight, norm.bias, training=True).relu()

    a = unit(network.a, patches.permute(0, 2, 3, 1)[:, None], padding=(0, 0, 3))
    b = unit(network.b, a, padding=(0, 0, 3))
    c = unit(network.c, torch.cat([a, b], dim=4) if network.dense else b, padding=(0, 0, 3))
    values = unit(network.compress, torch.cat([a, b, c], dim=4) if network.dense else c, stride=(1, 1, 3))
    if network.spread:
        values = unit(network.spread, values, network.spread[0].weight[..., None], groups=network.filters)
    mix = network.mix[0].weight.unflatten(1, (network.depth, network.filters)).permute(0, 2, 3, 4, 1)
    return network.head(unit(network.mix, values, mix).mean(dim=(2, 3, 4)))


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("separable", [True, False])
def test_sdln_equals_a_plain_conv3d_version(dense, separable):
    torch.manual_seed(0)
    network, patches = SDLN(14, 3, 5, dense, separable).double(), torch.randn(4, 14, 7, 7).double()
    network.head.eval()
    torch.testing.assert_close(network(patches), plain_sdln(network, patches))


def test_the_similar_vote_ignores_another_field_that_the_mean_counts():
    torch.manual_seed(0)
    patches = torch.randn(1, 8, 1, 1).repeat(2, 1, 7, 7)
    patches[1, :, :, 5:] += 8
    for kind, ignores in (SDLNWithSimilarVote, True), (SDLN, False):
        network = kind(8, 3, 4).eval()
        network.spread[0].weight.data[..., 2] = 0  # or the 3×3 looks across the edge
        assert torch.allclose(*network(patches), atol=1e-6) == ignores


def test_mdgcn_equals_its_formula_multiplied_from_left_to_right():
    torch.manual_seed(0)
    network, features = MDGCN(5, 3), torch.rand(8, 5)
    graphs = torch.rand(3, 8, 8) * (torch.rand(3, 8, 8) < 0.5)
    expected = 0
    for graph, first, second in zip(graphs, network.first, network.second, strict=True):
        hidden = functional.softplus(first(graph @ features))
        dynamic = graph + 0.1 * torch.exp(-0.02 * hidden @ hidden.T) * (graph != 0)
        expected += second(graph @ dynamic @ graph.T @ hidden)
    torch.testing.assert_close(network(features, graphs), expected)


@pytest.mark.parametrize("network", [SDLN, SSRN, DBDA, PResNet])
def test_patches_of_another_shape_are_refused(network):
    with pytest.raises(InputError, match=r"takes \(n, 12, patch, patch\)"):
        network(12, 3)(torch.zeros(2, 11, 9, 9))


@pytest.mark.parametrize("network", [SSRN, DBDA])
def test_too_few_bands_are_refused(network):
    with pytest.raises(InputError, match="at least 7 bands"):
        network(4, 2)
