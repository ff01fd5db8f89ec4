"""Small models for the test programs."""

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

VOCABULARY = 16384
HEAD = 64


def feed_forward(width, factor=4):
    return nn.Sequential(
        nn.Linear(width, factor * width), nn.SiLU(), nn.Linear(factor * width, width)
    )


class Experts(nn.Module):
    """Routes on the host, since no kernel runs on the simulated GPU."""

    def __init__(self, width, generator):
        super().__init__()
        self.experts = nn.ModuleList(feed_forward(width, 2) for _ in range(4))
        self.generator = generator

    def forward(self, hidden):
        tokens = hidden.flatten(0, 1)
        cuts = sorted(self.generator.sample(range(1, len(tokens)), len(self.experts) - 1))
        shares = zip(self.experts, tokens.tensor_split(cuts), strict=True)
        return torch.cat([expert(share) for expert, share in shares]).view_as(hidden)


class Layer(nn.Module):
    def __init__(self, width, mixer):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.mixer = mixer

    def forward(self, hidden, past=None):
        heads = self.project(self.norm(hidden)).unflatten(-1, (-1, HEAD)).transpose(1, 2)
        query, key, value = heads.chunk(3, dim=1)
        if past is not None:
            key = past["key"] = torch.cat([past.get("key", key[:, :, :0]), key], dim=2)
            value = past["value"] = torch.cat([past.get("value", value[:, :, :0]), value], dim=2)
        attended = functional.scaled_dot_product_attention(
            query, key, value, is_causal=past is None
        )
        hidden = hidden + attended.transpose(1, 2).flatten(2)
        return hidden + self.mixer(hidden)


class Transformer(nn.Module):
    def __init__(self, width, depth, make_mixer=feed_forward):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, width)
        self.layers = nn.ModuleList(Layer(width, make_mixer(width)) for _ in range(depth))
        self.unembed = nn.Linear(width, VOCABULARY)

    def forward(self, tokens, pasts=None, recomputes=False):
        hidden = self.embed(tokens)
        for index, layer in enumerate(self.layers):
            if recomputes:
                hidden = checkpoint(layer, hidden, use_reentrant=False)
            else:
                hidden = layer(hidden, pasts and pasts[index])
        return self.unembed(hidden)

    def loss(self, tokens, **options):
        return functional.cross_entropy(self(tokens, **options).flatten(0, 1), tokens.flatten())


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        stages = [
            nn.Sequential(nn.Conv2d(a, b, 3, stride=2), nn.BatchNorm2d(b), nn.ReLU())
            for a, b in [(3, 32), (32, 64), (64, 128), (128, 256)]
        ]
        self.stages = nn.Sequential(*stages)
        self.classify = nn.Linear(256, 10)

    def loss(self, images):
        scores = self.classify(self.stages(images).mean((2, 3)))
        return functional.cross_entropy(
            scores, torch.arange(len(images), device=images.device) % 10
        )


def on_gpu(make, *arguments):
    with torch.device("cuda"):
        return make(*arguments)


def tokens(batch, length):
    return torch.randint(VOCABULARY, (batch, length)).cuda()


def learn(loss, optimizer):
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
