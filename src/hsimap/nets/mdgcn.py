"""MDGCN: the multiscale dynamic graph convolutional network (Wan et al. 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_GRAPHS = 3
_HIDDEN_UNITS = 20


class MDGCN(nn.Module):
    """The multiscale dynamic graph convolutional network, which classifies all the superpixels of a scene at once.

    Two graph convolutions run on each of three graphs, and their logits are summed. The second reweights the graph's
    edges by what the first one found.

    It takes the superpixels' spectra, (nodes, bands), and three normalised adjacency matrices, (3, nodes, nodes), to
    logits, (nodes, classes). The method ``mdgcn`` makes those from a cube, with graphs of 1, 2 and 4 hops.

    Parameters
    ----------
    bands, classes
        The numbers of bands and of classes.

    References
    ----------
    Wan, Gong, Zhong, Du, Zhang and Yang (2020). Multiscale dynamic graph convolutional network for hyperspectral image
    classification. IEEE Transactions on Geoscience and Remote Sensing 58(5), 3162–3177.

    Examples
    --------
    >>> spectra, graphs = torch.rand(50, 200), torch.eye(50).repeat(3, 1, 1)
    >>> MDGCN(bands=200, classes=16)(spectra, graphs).shape
    torch.Size([50, 16])
    """

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__()
        self.first = nn.ModuleList(nn.Linear(bands, _HIDDEN_UNITS) for _ in range(_GRAPHS))
        self.second = nn.ModuleList(nn.Linear(_HIDDEN_UNITS, classes) for _ in range(_GRAPHS))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -0.05, 0.05)

    def forward(self, features: Tensor, graphs: Tensor) -> Tensor:
        logits = []
        for graph, first, second in zip(graphs, self.first, self.second, strict=True):
            weight, bias = first.parameters()
            hidden = functional.softplus(graph @ (features @ weight.T) + bias)
            # The dynamic graph is A·(A + 0.1·K)·Aᵀ. K comes from the hidden features, and is 0 where A has no edge.
            edge_updates = torch.exp(-0.02 * hidden @ hidden.T)
            updated = torch.addcmul(graph, edge_updates, graph.sign(), value=0.1)
            # It is applied from right to left, so that no product of two graphs is formed.
            logits.append(second(graph @ (updated @ (graph.T @ hidden))))
        return torch.stack(logits).sum(dim=0)
