"""Trains a recurrent model of sensor streams, backpropagating every thirty readings."""

import torch
from torch import nn

STREAMS, WINDOW = 2048, 30

with torch.device("cuda"):
    cell = nn.GRUCell(64, 1024)
    decoder = nn.Linear(1024, 64)
weights = [*cell.parameters(), *decoder.parameters()]
adam = torch.optim.Adam(weights)

memory = torch.zeros(STREAMS, 1024, device="cuda")
reading = torch.randn(STREAMS, 64, device="cuda")
misses = []
for _ in range(WINDOW * 8 + 25):
    memory = cell(reading, memory)
    reading = torch.randn(STREAMS, 64, device="cuda")
    misses.append(nn.functional.mse_loss(decoder(memory), reading))
    if len(misses) == WINDOW:
        torch.stack(misses).mean().backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        adam.step()
        adam.zero_grad()
        memory, misses = memory.detach(), []
