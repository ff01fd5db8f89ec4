"""Trains an image classifier on larger pictures in each epoch, keeping the best weights."""

import timm
import torch

torch.backends.cudnn.enabled = False

with torch.device("cuda"):
    network = timm.create_model("resnet26", num_classes=102)
sgd = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9, nesterov=True)
lowest, best_weights = float("inf"), None

for side in range(128, 449, 40):
    total = torch.zeros((), device="cuda")
    for _ in range(5):
        flowers = torch.rand(12, 3, side, side, device="cuda")
        species = torch.randint(102, (12,), device="cuda")
        cost = torch.nn.functional.cross_entropy(network(flowers), species)
        sgd.zero_grad()
        cost.backward()
        sgd.step()
        total += cost.detach()
    if total.item() <= lowest:
        lowest = total.item()
        best_weights = {key: value.clone() for key, value in network.state_dict().items()}
network.load_state_dict(best_weights)
