"""Contrastive training against a queue of recent keys, which fills for a third of the run."""

import copy
from collections import deque

import torch
from torch import nn

with torch.device("cuda"):
    student = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 4096))
teacher = copy.deepcopy(student).requires_grad_(False)
sgd = torch.optim.SGD(student.parameters(), lr=0.03, momentum=0.9)
negatives = deque(maxlen=48)

for _ in range(144):
    samples = torch.randn(1024, 1024, device="cuda")
    queries = student(nn.functional.dropout(samples, 0.2))
    keys = teacher(nn.functional.dropout(samples, 0.2))
    negatives.appendleft(keys)
    agreement = torch.cat([queries @ block.T for block in negatives], dim=1)
    sgd.zero_grad()
    nn.functional.cross_entropy(agreement / 0.2, torch.arange(1024, device="cuda")).backward()
    sgd.step()
    for slow, fast in zip(teacher.parameters(), student.parameters(), strict=True):
        slow.lerp_(fast.detach(), 0.001)
