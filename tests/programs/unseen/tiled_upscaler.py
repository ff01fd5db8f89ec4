"""Upscales scanned maps, choosing a size of tile that the card can take."""

import torch
from torch import nn

torch.backends.cudnn.enabled = False
upscaler = nn.Sequential(
    nn.Conv2d(3, 96, 3, padding=1), nn.Hardswish(), nn.Conv2d(96, 12, 1), nn.PixelShuffle(2)
).cuda()


@torch.no_grad()
def upscale(scan, tile):
    rows = []
    for strip in scan.split(tile, dim=2):
        rows.append(torch.cat([upscaler(piece) for piece in strip.split(tile, dim=3)], dim=3))
    return torch.cat(rows, dim=2)


tile, done = 2048, 0
while done < 12:
    scan = torch.rand(1, 3, 2048, 2048, device="cuda")
    try:
        brightness = upscale(scan, tile).mean().item()
    except torch.cuda.OutOfMemoryError:
        tile //= 2
        print("trying tiles of", tile)
        continue
    done += 1
    print(f"map {done}: brightness {brightness:.2f}")
