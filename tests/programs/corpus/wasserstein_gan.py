"""Trains a GAN with a gradient penalty, and five critic updates to each of the generator."""

import torch
from torch import nn


def mlp(inputs, outputs):
    with torch.device("cuda"):
        hidden = [nn.Linear(inputs, 4096), nn.SiLU(), nn.Linear(4096, 4096), nn.SiLU()]
        return nn.Sequential(*hidden, nn.Linear(4096, outputs))


generator, critic = mlp(128, 3072), mlp(3072, 1)
generator_adam = torch.optim.Adam(generator.parameters(), 1e-4, betas=(0.0, 0.9))
critic_adam = torch.optim.Adam(critic.parameters(), 1e-4, betas=(0.0, 0.9))
curve = []

for turn in range(1, 81):
    real = torch.rand(4096, 3072, device="cuda")
    fake = generator(torch.randn(4096, 128, device="cuda"))
    blend = real.lerp(fake.detach(), torch.rand(4096, 1, device="cuda")).requires_grad_()
    (slope,) = torch.autograd.grad(critic(blend).sum(), blend, create_graph=True)
    distance = critic(real).mean() - critic(fake.detach()).mean()
    critic_adam.zero_grad()
    (10 * (slope.norm(dim=1) - 1).square().mean() - distance).backward()
    critic_adam.step()
    curve.append(distance.detach())
    if turn % 5 == 0:
        generator_adam.zero_grad()
        (-critic(fake).mean()).backward()
        generator_adam.step()
print("distance", torch.stack(curve)[-10:].mean().item())
