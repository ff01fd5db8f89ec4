"""Predicts age from brain scans, preprocessing each scan only once."""

import torch
import torch.nn as nn
from torch.utils.data import DataLoader, Dataset


class Scans(Dataset):
    def __init__(self, subjects):
        self.ages = torch.linspace(20, 80, subjects)
        self.prepared = {}

    def __len__(self):
        return len(self.ages)

    def prepare(self, index):
        voxels = torch.rand(1, 160, 192, 160, device="cuda")
        return (voxels - voxels.mean()) / (voxels.std() + 1e-6)

    def __getitem__(self, index):
        if index not in self.prepared:
            self.prepared[index] = self.prepare(index)
        return self.prepared[index].flip(-1), self.ages[index]


torch.backends.cudnn.enabled = False
torch.manual_seed(7)
model = nn.Sequential(
    nn.Conv3d(1, 32, 4, 4), nn.ELU(), nn.AdaptiveAvgPool3d(4), nn.Flatten(), nn.Linear(2048, 1)
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
loader = DataLoader(Scans(360), batch_size=4, shuffle=True)

for epoch in range(2):
    for scan, age in loader:
        optimizer.zero_grad()
        loss = nn.functional.huber_loss(model(scan).squeeze(1), age.cuda())
        loss.backward()
        optimizer.step()
    print("epoch", epoch, "loss", loss.item())
