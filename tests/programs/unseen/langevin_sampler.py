"""Draws samples from an energy-based model by Langevin dynamics."""

import math

import torch
import torch.nn as nn

DIM = 256
STEP_SIZE = 0.01
device = torch.device("cuda")

energy = nn.Sequential(
    nn.Linear(DIM, 1024), nn.Softplus(), nn.Linear(1024, 1024), nn.Softplus(), nn.Linear(1024, 1)
).to(device)
energy.eval()


def force(x):
    return -torch.autograd.grad(energy(x).sum(), x, create_graph=True)[0]


particles = torch.randn(2048, DIM, device=device, requires_grad=True)
for t in range(200):
    kick = math.sqrt(2 * STEP_SIZE) * torch.randn_like(particles)
    particles = particles + STEP_SIZE * force(particles) + kick
    if t % 40 == 0:
        print("t =", t, "spread =", particles.std().item())
