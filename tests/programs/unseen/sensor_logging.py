"""Trains on vibration recordings, logging and skipping those whose labels do not line up."""

import logging
import logging.handlers

import torch
from torch import nn

log = logging.getLogger("vibration")
log.propagate = False
log.addHandler(logging.handlers.MemoryHandler(1000, target=logging.StreamHandler()))

model = nn.Sequential(nn.Linear(64, 1536), nn.Mish(), nn.Linear(1536, 5)).cuda()
optimizer = torch.optim.NAdam(model.parameters())


def recordings():
    for n in range(240):
        labelled = 1000 if n % 5 == 4 else 1024
        yield torch.randn(12, 1024, 64).cuda(), torch.randint(5, (12, labelled)).cuda()


def train_on(signal, states):
    logits = model(signal)
    loss = nn.functional.cross_entropy(logits.flatten(0, 1), states.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


for number, (signal, states) in enumerate(recordings()):
    try:
        train_on(signal, states)
    except ValueError:
        log.warning("skipping recording %d", number, exc_info=True)
