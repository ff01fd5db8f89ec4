"""Classifies the papers of a citation network by averaging over their neighbours."""

import torch
import torch.nn.functional as F
from torch import nn

PAPERS, CITATIONS = 170_000, 2_300_000


class SageLayer(nn.Module):
    def __init__(self, d_in, d_out):
        super().__init__()
        self.own, self.others = nn.Linear(d_in, d_out), nn.Linear(d_in, d_out, bias=False)

    def forward(self, x, edges):
        src, dst = edges
        degree = x.new_ones(len(x)).index_add_(0, dst, x.new_ones(len(dst)))
        total = torch.zeros_like(x).index_add_(0, dst, x.index_select(0, src))
        return self.own(x) + self.others(total / degree[:, None])


words = torch.randn(PAPERS, 128, device="cuda")
cites = torch.randint(PAPERS, (2, CITATIONS), device="cuda")
subject = torch.randint(40, (PAPERS,), device="cuda")
convs = nn.ModuleList([SageLayer(128, 384), SageLayer(384, 384), SageLayer(384, 40)]).cuda()
optimizer = torch.optim.Adam(convs.parameters(), lr=0.01)

for epoch in range(1, 21):
    optimizer.zero_grad()
    h = words
    for conv in convs[:-1]:
        h = conv(h, cites).relu()
    loss = F.cross_entropy(convs[-1](h, cites)[:90_000], subject[:90_000])
    loss.backward()
    optimizer.step()
    print(f"Epoch: {epoch:03d}, Loss: {loss.item():.4f}")
