"""Fits a neural radiance field to photographs of one object."""

import argparse

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--rays", type=int, default=8192)
parser.add_argument("--samples", type=int, default=128)
parser.add_argument("--iters", type=int, default=30)
args = parser.parse_args()
torch.set_default_device("cuda")

trunk = [m for _ in range(7) for m in (nn.Linear(256, 256), nn.ReLU())]
field = nn.Sequential(nn.Linear(60, 256), nn.ReLU(), *trunk, nn.Linear(256, 4))
optim = torch.optim.Adam(field.parameters(), lr=5e-4)


def render(origins, directions):
    depths = torch.linspace(2, 6, args.samples)
    points = origins[:, None] + depths[:, None] * directions[:, None]
    angles = (points[..., None] * 2.0 ** torch.arange(10)).flatten(-2)
    raw = field(torch.cat([angles.sin(), angles.cos()], -1))
    density = raw[..., 3].relu() * 4 / args.samples
    weights = (1 - (-density).exp()) * (density - density.cumsum(1)).exp()
    return (weights[..., None] * raw[..., :3].sigmoid()).sum(1)


for _ in range(args.iters):
    origins, directions, colours = torch.rand(3, args.rays, 3)
    optim.zero_grad()
    (render(origins, directions) - colours).square().mean().backward()
    optim.step()
