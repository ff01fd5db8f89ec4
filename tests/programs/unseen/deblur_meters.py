"""Trains a small deblurring network, reporting its loss and structural similarity."""

import torch
import torch.nn.functional as F
from torch import nn


class AverageMeter:
    def __init__(self):
        self.sum, self.count = 0, 0

    def update(self, val, n=1):
        self.sum += val * n
        self.count += n

    @property
    def avg(self):
        return self.sum / self.count


def ssim(a, b):
    mu_a, mu_b = F.avg_pool2d(a, 7, 1), F.avg_pool2d(b, 7, 1)
    variances = F.avg_pool2d(a * a + b * b, 7, 1) - mu_a**2 - mu_b**2
    covariance = F.avg_pool2d(a * b, 7, 1) - mu_a * mu_b
    top = (2 * mu_a * mu_b + 1e-4) * (2 * covariance + 9e-4)
    return (top / ((mu_a**2 + mu_b**2 + 1e-4) * (variances + 9e-4))).mean()


def main():
    torch.backends.cudnn.enabled = False
    net = nn.Sequential(nn.Conv2d(3, 48, 5, padding=2), nn.PReLU(), nn.Conv2d(48, 3, 1)).cuda()
    opt = torch.optim.Adam(net.parameters(), 2e-4)
    losses, quality = AverageMeter(), AverageMeter()
    for _ in range(160):
        sharp = torch.rand(4, 3, 384, 384, device="cuda")
        restored = net(F.avg_pool2d(sharp, 5, 1, 2))
        loss = F.l1_loss(restored, sharp)
        opt.zero_grad()
        loss.backward()
        opt.step()
        losses.update(loss.item(), len(sharp))
        quality.update(ssim(restored, sharp), len(sharp))
    print(f"L1 {losses.avg:.4f}  SSIM {quality.avg:.4f}")


if __name__ == "__main__":
    main()
