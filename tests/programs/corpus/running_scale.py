"""Trains a denoiser whose layers track the scale of their inputs."""

import torch
from torch import nn


class ScaleNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.register_buffer("mean_square", torch.ones(width))

    def forward(self, x):
        if self.training:
            self.mean_square = 0.99 * self.mean_square + 0.01 * x.square().mean(0)
        return x * (self.mean_square.detach() + 1e-5).rsqrt()


with torch.device("cuda"):
    blocks = [nn.Sequential(nn.Linear(768, 768), ScaleNorm(768), nn.SiLU()) for _ in range(3)]
    denoiser = nn.Sequential(*blocks, nn.Linear(768, 768))
optimizer = torch.optim.RMSprop(denoiser.parameters(), lr=3e-4)

for iteration in range(150):
    clean = torch.rand(8192, 768, device="cuda")
    error = nn.functional.mse_loss(denoiser(clean + 0.1 * torch.randn_like(clean)), clean)
    error.backward()
    optimizer.step()
    optimizer.zero_grad()
    if iteration % 50 == 0:
        print(f"{iteration}: {error.item():.4f}")
