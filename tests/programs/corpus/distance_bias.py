"""Trains an attention layer with a distance penalty on clips of many lengths."""

import functools
import random

import torch
from torch import nn

HEADS = 8


@functools.lru_cache(maxsize=1024)
def distance_penalty(frames):
    position = torch.arange(frames, device="cuda")
    slopes = 0.5 ** torch.arange(1, HEADS + 1, device="cuda")
    return -slopes[:, None, None] * (position[:, None] - position).abs()


with torch.device("cuda"):
    attention = nn.MultiheadAttention(512, HEADS)
    phones = nn.Linear(512, 48)
adam = torch.optim.Adam([*attention.parameters(), *phones.parameters()])

random.seed(2)
for _ in range(200):
    frames = random.randint(900, 1500)
    clip = torch.randn(frames, 512, device="cuda")
    mixed, _ = attention(clip, clip, clip, attn_mask=distance_penalty(frames), need_weights=False)
    spoken = torch.randint(48, (frames,), device="cuda")
    adam.zero_grad()
    nn.functional.cross_entropy(phones(mixed), spoken).backward()
    adam.step()
