"""MDGCN: the multiscale dynamic graph convolutional network (Wan et al. 2020)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class MDGCN(nn.Module):
    """Takes node features, (nodes, bands), and normalised graphs, (3, nodes, nodes), to (nodes, classes) logits."""

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__()
        self.first = nn.ModuleList(nn.Linear(bands, 20) for _ in range(3))
        self.second = nn.ModuleList(nn.Linear(20, classes) for _ in range(3))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -0.05, 0.05)

    def forward(self, features: Tensor, graphs: Tensor) -> Tensor:
        logits = []
        for graph, first, second in zip(graphs, self.first, self.second, strict=True):
            weight, bias = first.parameters()
            hidden = functional.softplus(graph @ (features @ weight.T) + bias)
            dynamic = torch.addcmul(graph, torch.exp(-0.02 * hidden @ hidden.T), graph.sign(), value=0.1)
            # From right to left, so that no product of two graphs is formed.
            logits.append(second(graph @ (dynamic @ (graph.T @ hidden))))
        return torch.stack(logits).sum(dim=0)
