"""Fine-tunes ConvNeXt at a high resolution with mixed precision."""

import timm
import torch
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2

torch.backends.cudnn.enabled = False
BATCH_SIZE = 96

with torch.device("cuda"):
    convnext = timm.create_model("convnext_tiny", num_classes=196)
optimizer = create_optimizer_v2(convnext, "adamw", lr=5e-5, weight_decay=0.05)
smoothed = LabelSmoothingCrossEntropy()

for update in range(4):
    cars = torch.randn(BATCH_SIZE, 3, 384, 384, device="cuda")
    makes = torch.randint(196, (BATCH_SIZE,), device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        objective = smoothed(convnext(cars), makes)
    objective.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(update, objective.item())
