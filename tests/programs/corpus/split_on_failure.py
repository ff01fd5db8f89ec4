"""Trains on point clouds, and splits any batch that does not fit into smaller parts."""

import torch
from torch import nn

with torch.device("cuda"):
    pointwise = nn.Sequential(nn.Linear(3, 512), nn.GELU(), nn.Linear(512, 1024), nn.GELU())
    shape_head = nn.Linear(1024, 40)
adam = torch.optim.Adam([*pointwise.parameters(), *shape_head.parameters()])


def gradients_fit(clouds, shapes, parts):
    adam.zero_grad()
    try:
        for points, wanted in zip(clouds.chunk(parts), shapes.chunk(parts), strict=True):
            scores = shape_head(pointwise(points).mean(1))
            (nn.functional.cross_entropy(scores, wanted) / parts).backward()
    except torch.OutOfMemoryError:
        return False
    return True


for count in [2048] * 12 + [16384] + [2048] * 12 + [12288] + [2048] * 20:
    clouds = torch.randn(32, count, 3, device="cuda")
    shapes = torch.randint(40, (32,), device="cuda")
    parts = next(n for n in (1, 2, 4, 8, 16, 32) if gradients_fit(clouds, shapes, n))
    adam.step()
    if parts > 1:
        print(f"{count} points took {parts} parts")
