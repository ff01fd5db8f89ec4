"""Trains a graph attention network on protein contact graphs."""

import random

import torch

# torch_geometric 2.8 calls this as it is imported, and PyTorch 2.16 no longer has it.
torch.jit.script = lambda function: function

from torch_geometric.data import Data  # noqa: E402
from torch_geometric.loader import DataLoader  # noqa: E402
from torch_geometric.nn import GAT, global_mean_pool  # noqa: E402


def protein(residues):
    contacts = torch.randint(residues, (2, 24 * residues))
    return Data(x=torch.rand(residues, 20), edge_index=contacts, y=torch.rand(1))


random.seed(11)
lengths = [random.randint(80, 600) for _ in range(320)]
lengths[213] = 34_000
proteins = [protein(n) for n in lengths]

with torch.device("cuda"):
    gnn = GAT(20, 384, num_layers=4, heads=4, add_self_loops=False)
    readout = torch.nn.Linear(384, 1)
adam = torch.optim.Adam([*gnn.parameters(), *readout.parameters()])

for graphs in DataLoader(proteins, batch_size=8):
    graphs = graphs.cuda()
    pooled = global_mean_pool(gnn(graphs.x, graphs.edge_index), graphs.batch, graphs.num_graphs)
    adam.zero_grad()
    torch.nn.functional.l1_loss(readout(pooled).squeeze(1), graphs.y).backward()
    adam.step()
