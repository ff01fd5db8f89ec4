"""Rolls a learned model of ocean currents forward for a season, and averages each field."""

import torch
from torch import nn


class Advect(nn.Module):
    def __init__(self, fields):
        super().__init__()
        self.tendency = nn.Sequential(nn.Linear(3 * fields, 64), nn.Tanh(), nn.Linear(64, fields))

    def forward(self, state):
        east = state.roll(1, dims=2) - state
        north = state.roll(1, dims=1) - state
        return state + 0.1 * self.tendency(torch.cat([state, east, north], dim=-1))


@torch.no_grad()
def forecast(model, state, days):
    trajectory = state[:0]
    for _ in range(days):
        state = model(state)
        trajectory = torch.cat([trajectory, state])
    return trajectory.mean((1, 2))


surrogate = Advect(fields=12).cuda().eval()
today = torch.randn(1, 512, 1024, 12, device="cuda")
print(forecast(surrogate, today, days=120).shape)
