"""Trains a tabular network whose activation has a hand-written derivative."""

import torch
from torch import nn


class Squash(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = x / (1 + x.abs())
        ctx.result = y
        return y

    @staticmethod
    def backward(ctx, grad):
        return grad * (1 - ctx.result.abs()) ** 2


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(120, 2048)
        self.fc2 = nn.Linear(2048, 2048)
        self.fc3 = nn.Linear(2048, 7)

    def forward(self, x):
        x = Squash.apply(self.fc1(x))
        x = Squash.apply(self.fc2(x))
        return self.fc3(x)


net = Net().to("cuda")
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(net.parameters(), lr=0.001)
for _ in range(120):
    data, target = torch.randn(8192, 120), torch.randint(7, (8192,))
    optimizer.zero_grad()
    loss = criterion(net(data.cuda()), target.cuda())
    loss.backward()
    optimizer.step()
print("Finished training", loss.item())
