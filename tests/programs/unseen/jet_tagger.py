"""Trains a tagger of particle jets, and measures its accuracy after every epoch."""

import torch
from torch import nn


def make_batch(size):
    return torch.randn(size, 64, 16, device="cuda"), torch.randint(5, (size,), device="cuda")


def accuracy(model, batches):
    model.eval()
    correct = 0
    for _ in range(batches):
        particles, flavour = make_batch(768)
        guesses = model(particles).mean(1)
        correct += (guesses.argmax(1) == flavour).sum().item()
    model.train()
    return correct / (768 * batches)


layers = [nn.Linear(16, 512)]
for _ in range(12):
    layers += [nn.LayerNorm(512), nn.Linear(512, 512), nn.GELU()]
tagger = nn.Sequential(*layers, nn.Linear(512, 5)).cuda()
opt = torch.optim.AdamW(tagger.parameters(), lr=1e-3)

for epoch in range(3):
    for _ in range(25):
        particles, flavour = make_batch(128)
        nn.functional.cross_entropy(tagger(particles).mean(1), flavour).backward()
        opt.step()
        opt.zero_grad()
    print(f"epoch {epoch}: accuracy {accuracy(tagger, 4):.1%}")
