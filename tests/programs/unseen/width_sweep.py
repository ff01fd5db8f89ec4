"""Tries ever wider networks on a credit dataset, keeping the errors of each."""

import torch
from torch import nn

features = torch.randn(40_000, 200).cuda()
defaulted = torch.randint(2, (40_000, 1)).float().cuda()
bce = nn.BCEWithLogitsLoss()


def trial(width):
    mlp = nn.Sequential(
        nn.Linear(200, width, device="cuda"),
        nn.ReLU(),
        nn.Linear(width, width, device="cuda"),
        nn.ReLU(),
        nn.Linear(width, 1, device="cuda"),
    )
    optimizer = torch.optim.AdamW(mlp.parameters())
    for x, y in zip(features[:32_000].split(2000), defaulted[:32_000].split(2000), strict=True):
        optimizer.zero_grad()
        bce(mlp(x), y).backward()
        optimizer.step()
    with torch.no_grad():
        return bce(mlp(features[32_000:]), defaulted[32_000:])


results = {width: trial(width) for width in range(1024, 8193, 1024)}
for width, held_out in results.items():
    print(f"{width:5d}  {held_out.item():.4f}")
