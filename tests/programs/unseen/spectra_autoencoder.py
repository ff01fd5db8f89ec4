"""Bins a survey of stellar spectra, and fits an autoencoder to them."""

import torch
from torch import nn

dev = "cuda:0"


def read_survey():
    return torch.rand(60_000, 4096, dtype=torch.float64, device=dev)


flux = read_survey()
binned = flux.view(len(flux), 256, 16).mean(-1).float()
binned = (binned - binned.mean(0)) / (binned.std(0) + 1e-8)

encoder = nn.Sequential(nn.Linear(256, 1536), nn.SELU(), nn.Linear(1536, 12)).to(dev)
decoder = nn.Sequential(nn.Linear(12, 1536), nn.SELU(), nn.Linear(1536, 256)).to(dev)
opt = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=3e-3)

for epoch in range(40):
    opt.zero_grad()
    mse = (decoder(encoder(binned)) - binned).pow(2).mean()
    mse.backward()
    opt.step()
    if epoch % 10 == 9:
        print(epoch + 1, mse.item())
