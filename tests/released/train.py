"""The job behind each snapshot here. It keeps every step's output, until the card is full."""

import torch

MIB = 1 << 20


def main():
    weights = torch.empty(64 * MIB, dtype=torch.uint8, device="cuda")
    outputs = []
    for _ in range(100):
        batch = torch.empty(8 * MIB, dtype=torch.uint8, device="cuda")
        outputs.append(torch.empty(4, MIB, device="cuda"))
        del batch
    return weights


main()
