"""Trains a policy with PPO, gathering a long rollout before each round of updates."""

import torch
from torch import nn
from torch.distributions import Normal

ENVS, HORIZON, OBS = 4096, 48, 900
actor = nn.Sequential(nn.Linear(OBS, 512), nn.ELU(), nn.Linear(512, 12)).cuda()
optimizer = torch.optim.Adam(actor.parameters(), lr=3e-4)
memory = []


def policy(obs):
    return Normal(actor(obs), 0.5, validate_args=False)


for update in range(5):
    with torch.no_grad():
        for _ in range(HORIZON):
            obs = torch.randn(ENVS, OBS, device="cuda")
            dist = policy(obs)
            action = dist.mean + 0.5 * torch.randn_like(dist.mean)
            memory.append((obs, action, dist.log_prob(action).sum(1), -action.norm(dim=1)))
    for _ in range(2):
        for obs, action, old_logp, advantage in memory:
            ratio = (policy(obs).log_prob(action).sum(1) - old_logp).exp()
            loss = -torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    memory.clear()
    print("update", update, "loss", loss.item())
