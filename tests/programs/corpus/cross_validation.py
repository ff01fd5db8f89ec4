"""Cross-validates a wide network on gene expression data."""

import torch
from torch import nn

GENES = 20_000


def fit(fold):
    torch.manual_seed(fold)
    with torch.device("cuda"):
        net = nn.Sequential(nn.Linear(GENES, 4096), nn.ReLU(), nn.Linear(4096, 4096))
        net.extend([nn.ReLU(), nn.Linear(4096, 1)])
    adamw = torch.optim.AdamW(net.parameters(), lr=1e-4)
    for _ in range(15):
        expression = torch.randn(128, GENES, device="cuda")
        survival = torch.rand(128, 1, device="cuda")
        adamw.zero_grad()
        error = nn.functional.mse_loss(net(expression), survival)
        error.backward()
        adamw.step()
    return {"error": error.item(), "net": net, "optimizer": adamw}


errors = []
for fold in range(5):
    outcome = fit(fold)
    errors.append(outcome["error"])
print("mean error", sum(errors) / len(errors))
