"""Plans with a learned world model, building a small search tree for each move."""

import torch
from torch import nn


class Node:
    def __init__(self, belief, parent=None):
        self.belief = belief
        self.parent = parent
        self.children = []


with torch.device("cuda"):
    dynamics = nn.ModuleList(nn.Linear(2048, 2048) for _ in range(3))
    critic = nn.Linear(2048, 1)


@torch.inference_mode()
def choose_action(particles):
    root = Node(particles)
    for transition in dynamics:
        root.children.append(Node(transition(root.belief).tanh(), parent=root))
    values = torch.stack([critic(child.belief).mean() for child in root.children])
    return int(values.argmax())


actions = []
for _ in range(120):
    actions.append(choose_action(torch.randn(16384, 2048, device="cuda")))
print(len(actions), "moves played")
