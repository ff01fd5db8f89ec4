"""Trains a speech recogniser on voicemail, one message at a time."""

import random

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, dim=256, heads=4):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(dim, 3 * dim)
        self.ff = nn.Sequential(nn.Linear(dim, 1024), nn.SiLU(), nn.Linear(1024, dim))

    def forward(self, x):
        q, k, v = self.qkv(x).view(len(x), 3, self.heads, -1).permute(1, 2, 0, 3)
        weights = (q @ k.mT / 8).softmax(-1)
        x = x + (weights @ v).transpose(0, 1).flatten(1)
        return x + self.ff(x)


rng = random.Random(3)
durations = [rng.uniform(12, 40) for _ in range(70)]
durations[46] = 187.0

model = nn.Sequential(nn.Linear(80, 256), *[Block() for _ in range(6)], nn.Linear(256, 32)).cuda()
optimizer = torch.optim.Adam(model.parameters(), lr=5e-4)
for seconds in durations:
    mel = torch.randn(int(seconds * 40), 80).cuda()
    alignment = torch.randint(32, (len(mel),)).cuda()
    loss = nn.functional.cross_entropy(model(mel), alignment)
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 5.0)
    optimizer.step()
