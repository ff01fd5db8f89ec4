"""Counts inactive units with forward hooks, and then goes on training."""

from collections import defaultdict

import torch
from torchvision.models import resnet18

torch.backends.cudnn.enabled = False


class Recorder:
    def __init__(self, network, names):
        self.maps = defaultdict(list)
        self.handles = [network.get_submodule(n).register_forward_hook(self.tap(n)) for n in names]

    def tap(self, name):
        return lambda module, inputs, output: self.maps[name].append(output.detach())


with torch.device("cuda"):
    classifier = resnet18(num_classes=100)
recorder = Recorder(classifier, ["relu", "layer1", "layer2"])
with torch.no_grad():
    classifier(torch.rand(4, 3, 512, 512, device="cuda"))
for name, maps in recorder.maps.items():
    print(name, "inactive:", (maps[0] == 0).float().mean().item())

sgd = torch.optim.SGD(classifier.parameters(), lr=0.05, momentum=0.9)
for _ in range(50):
    tiles = torch.rand(6, 3, 512, 512, device="cuda")
    tissue = torch.randint(100, (6,), device="cuda")
    sgd.zero_grad()
    torch.nn.functional.cross_entropy(classifier(tiles), tissue).backward()
    sgd.step()
