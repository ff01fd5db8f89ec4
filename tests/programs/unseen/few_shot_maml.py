"""Meta-learns a regressor by differentiating through eight steps of adaptation."""

import torch
from torch import nn
from torch.func import functional_call

learner = nn.Sequential(
    nn.Linear(32, 2048), nn.Tanh(), nn.Linear(2048, 2048), nn.Tanh(), nn.Linear(2048, 1)
).cuda()
meta_opt = torch.optim.Adam(learner.parameters(), lr=1e-3)


def task_loss(weights, x, y):
    return nn.functional.mse_loss(functional_call(learner, weights, x), y)


curve = []
for _ in range(15):
    meta_opt.zero_grad()
    for _task in range(3):
        x, y = torch.randn(2, 2048, 32).cuda(), torch.randn(2, 2048, 1).cuda()
        fast = dict(learner.named_parameters())
        for _inner in range(8):
            inner_loss = task_loss(fast, x[0], y[0])
            grads = torch.autograd.grad(inner_loss, list(fast.values()), create_graph=True)
            fast = {k: w - 0.01 * g for (k, w), g in zip(fast.items(), grads, strict=True)}
        query_loss = task_loss(fast, x[1], y[1])
        query_loss.backward()
        curve.append(query_loss.detach())
    meta_opt.step()
print("mean query loss", torch.stack(curve).mean().item())
