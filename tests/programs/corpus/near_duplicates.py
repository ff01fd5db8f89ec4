"""Finds the closest other product for each one in a catalogue."""

import torch
from torch import nn

with torch.device("cuda"):
    projector = nn.Sequential(nn.Linear(300, 512), nn.ReLU(), nn.Linear(512, 128))


def runner_up(queries, keys):
    similarity = queries @ keys.T
    return similarity.topk(2).indices[:, 1]


with torch.no_grad():
    pages = (torch.randn(3000, 300, device="cuda") for _ in range(40))
    catalogue = torch.cat([nn.functional.normalize(projector(page)) for page in pages])
    closest = runner_up(catalogue, catalogue)
print(closest[:10].tolist())
