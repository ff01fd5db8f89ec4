"""Predicts each shopper's next purchase from those before it."""

import torch
from torch import nn

config = {"products": 400_000, "dim": 64, "history": 50, "batch": 32}


class NextItem(nn.Module):
    def __init__(self, products, dim):
        super().__init__()
        self.items = nn.Embedding(products, dim)
        self.encoder = nn.TransformerEncoderLayer(dim, 2, 256, batch_first=True)

    def loss(self, baskets):
        seen, following = baskets[:, :-1], baskets[:, 1:].flatten()
        mask = nn.Transformer.generate_square_subsequent_mask(seen.shape[1], device=seen.device)
        taste = self.encoder(self.items(seen), mask, is_causal=True).flatten(0, 1)
        return nn.functional.cross_entropy(taste @ self.items.weight.T, following)


model = NextItem(config["products"], config["dim"]).cuda()
optimizer = torch.optim.Adagrad(model.parameters(), lr=0.05)
for _ in range(30):
    baskets = torch.randint(config["products"], (config["batch"], config["history"] + 1))
    model.loss(baskets.cuda()).backward()
    optimizer.step()
    model.zero_grad()
