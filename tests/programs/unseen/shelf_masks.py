"""Pastes predicted masks of products onto pictures of shop shelves, and measures their areas."""

import torch
import torch.nn.functional as F

HEIGHT, WIDTH = 800, 1216


class MaskHead(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.project = torch.nn.Linear(256, 28 * 28)

    def forward(self, regions):
        coarse = self.project(regions).view(-1, 1, 28, 28)
        full = F.interpolate(coarse, size=(HEIGHT, WIDTH), mode="bilinear")
        return full.sigmoid() > 0.5


def detections():
    counts = [14 + (n * 37) % 31 for n in range(90)]
    counts.insert(63, 540)
    for n, count in enumerate(counts):
        yield f"shelf_{n:03}.jpg", torch.randn(count, 256)


head = MaskHead().cuda().eval()
areas = {}
with torch.inference_mode():
    for name, regions in detections():
        areas[name] = head(regions.cuda()).sum((1, 2, 3)).tolist()
print(sum(map(len, areas.values())), "products on", len(areas), "shelves")
