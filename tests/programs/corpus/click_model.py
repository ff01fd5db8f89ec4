"""Trains a click-through model with one large embedding table per feature."""

import torch
from torch import nn

FIELDS, BUCKETS = 12, 800_000


class ClickModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(BUCKETS, 64) for _ in range(FIELDS))
        self.top = nn.Sequential(nn.Linear(FIELDS * 64, 256), nn.ReLU(), nn.Linear(256, 1))

    def forward(self, ids):
        vectors = [table(ids[:, field]) for field, table in enumerate(self.tables)]
        return self.top(torch.cat(vectors, 1)).squeeze(1)


with torch.device("cuda"):
    ranker = ClickModel()
solver = torch.optim.Adam(ranker.parameters(), lr=1e-3)
criterion = nn.BCEWithLogitsLoss()

for _ in range(20):
    impressions = torch.randint(BUCKETS, (512, FIELDS), device="cuda")
    clicked = torch.rand(512, device="cuda").round()
    solver.zero_grad()
    criterion(ranker(impressions), clicked).backward()
    solver.step()
