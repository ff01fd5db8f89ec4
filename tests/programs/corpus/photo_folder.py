"""Segments a folder of photographs, each at its own resolution."""

import random

import torch
from torchvision.models.segmentation import lraspp_mobilenet_v3_large

torch.backends.cudnn.enabled = False
rng = random.Random(4)
shapes = [(rng.randrange(480, 900), rng.randrange(640, 1200)) for _ in range(45)]
shapes.insert(33, (4000, 9000))

with torch.device("cuda"):
    segmenter = lraspp_mobilenet_v3_large(weights_backbone=None).eval()


@torch.no_grad()
def segment(photo):
    probabilities = segmenter(photo[None])["out"].softmax(1)
    return probabilities.argmax(1).byte().cpu()


masks = []
for height, width in shapes:
    photo = torch.rand(3, height, width, device="cuda")
    masks.append(segment(photo))
print(f"segmented {len(masks)} photographs")
