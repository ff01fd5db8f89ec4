"""Fits a cloud of coloured points, splitting some of them in the first part of the run."""

import torch

ITERATIONS, DENSIFY_UNTIL, DENSIFY_EVERY = 200, 100, 10


def densify(points):
    chosen = points.grad.norm(dim=1).topk(len(points) // 8).indices
    children = points.detach()[chosen]
    children = children + 0.01 * torch.randn_like(children)
    return torch.cat([points.detach(), children]).requires_grad_()


def shade(points, view):
    opacity = points[:, 3:4].sigmoid() * (-(points[:, :3] - view).square().sum(1, True)).exp()
    return (opacity * points[:, 4:].view(-1, 3, 16).mean(-1)).mean(0)


points = torch.randn(400_000, 52, device="cuda", requires_grad=True)
optimizer = torch.optim.Adam([points], lr=2e-3)
for iteration in range(1, ITERATIONS + 1):
    view, colour = torch.rand(2, 3, device="cuda")
    optimizer.zero_grad()
    (shade(points, view) - colour).abs().sum().backward()
    optimizer.step()
    if iteration <= DENSIFY_UNTIL and iteration % DENSIFY_EVERY == 0:
        points = densify(points)
        optimizer = torch.optim.Adam([points], lr=2e-3)
print(len(points), "points")
