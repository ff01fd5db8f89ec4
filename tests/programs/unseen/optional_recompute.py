"""Trains a deep residual network, recomputing activations if the card turns out to be small."""

import gc

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Tower(nn.Module):
    recompute = False

    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.RMSNorm(384), nn.Linear(384, 1536), nn.GELU(), nn.Linear(1536, 384))
            for _ in range(20)
        )

    def forward(self, x):
        for block in self.blocks:
            x = x + (checkpoint(block, x, use_reentrant=False) if self.recompute else block(x))
        return x


def update(tower, sgd, tokens):
    sgd.zero_grad()
    try:
        tower(tokens).square().mean().backward()
    except RuntimeError as problem:
        if tower.recompute or "out of memory" not in str(problem):
            raise
        return False
    sgd.step()
    return True


tower = Tower().cuda()
sgd = torch.optim.SGD(tower.parameters(), lr=0.01, momentum=0.9)
for _ in range(20):
    tokens = torch.randn(32, 512, 384, device="cuda")
    while not update(tower, sgd, tokens):
        tower.recompute = True
        gc.collect()
        torch.cuda.empty_cache()
