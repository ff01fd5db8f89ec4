"""Learns action values from the pixels of parallel environments, with experience replay."""

import random
from collections import deque, namedtuple

import torch
from torch import nn

Transition = namedtuple("Transition", "screen action reward following")
ENVS = 64


class Agent:
    def __init__(self):
        with torch.device("cuda"):
            self.q = nn.Sequential(nn.Linear(4 * 84 * 84, 256), nn.ReLU(), nn.Linear(256, 6))
        self.adam = torch.optim.Adam(self.q.parameters(), lr=1e-4)
        self.experience = deque(maxlen=100_000)

    def learn(self):
        screen, action, reward, following = random.choice(self.experience)
        with torch.no_grad():
            target = reward + 0.99 * self.q(following).amax(1, keepdim=True)
        self.adam.zero_grad()
        nn.functional.huber_loss(self.q(screen).gather(1, action), target).backward()
        self.adam.step()


agent = Agent()
screen = torch.rand(ENVS, 4 * 84 * 84, device="cuda")
for tick in range(600):
    with torch.no_grad():
        action = agent.q(screen).argmax(1, keepdim=True)
    following, reward = torch.rand_like(screen), torch.randn(ENVS, 1, device="cuda")
    agent.experience.append(Transition(screen, action, reward, following))
    screen = following
    if tick >= 20 and tick % 4 == 0:
        agent.learn()
