"""Sound programs whose shapes change. None leaks, though the last four grow for a while."""

import collections
import random

import torch
from networks import Convolutional, Experts, Transformer, feed_forward, learn, on_gpu, tokens

generator = random.Random(7)


def train_on_text(model, lengths, **options):
    optimizer = torch.optim.AdamW(model.parameters())
    for length in lengths:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model.loss(tokens(8, length), **options)
        learn(loss, optimizer)


def varied_lengths(steps):
    return [generator.randrange(200, 1200) for _ in range(steps)]


def language_model():
    train_on_text(on_gpu(Transformer, 512, 4), varied_lengths(20))


def recomputed_activations():
    train_on_text(on_gpu(Transformer, 512, 4), varied_lengths(12), recomputes=True)


def mixture_of_experts():
    model = on_gpu(Transformer, 512, 2, lambda width: Experts(width, generator))
    train_on_text(model, varied_lengths(12))


def images():
    model = on_gpu(Convolutional)
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    for _ in range(20):
        side = generator.randrange(256, 1024, 32)
        learn(model.loss(torch.rand(8, 3, side, side, device="cuda")), optimizer)


def message_passing():
    update = on_gpu(feed_forward, 128)
    optimizer = torch.optim.Adam(update.parameters())
    for _ in range(40):
        nodes = torch.rand(generator.randrange(5000, 50000), 128, device="cuda")
        edges = torch.zeros(len(nodes) * generator.randrange(3, 9), dtype=torch.long).cuda()
        for _ in range(3):
            nodes = update(nodes.index_add(0, edges, nodes.index_select(0, edges)))
        learn(nodes.square().mean(), optimizer)


def prefetching():
    model, copier = on_gpu(Transformer, 256, 2), torch.cuda.Stream()
    optimizer = torch.optim.Adam(model.parameters())
    batch = tokens(8, 512)
    for length in varied_lengths(30):
        with torch.cuda.stream(copier):
            upcoming = tokens(8, length)
        learn(model.loss(batch), optimizer)
        torch.cuda.current_stream().wait_stream(copier)
        upcoming.record_stream(torch.cuda.current_stream())
        batch = upcoming


@torch.inference_mode()
def generation():
    model = on_gpu(Transformer, 1024, 4)
    for _ in range(6):
        pasts = [{} for _ in model.layers]
        latest = tokens(16, generator.randrange(100, 900))
        for _ in range(generator.randrange(10, 30)):
            latest = model(latest, pasts)[:, -1:].argmax(-1)


def growing_inputs():
    train_on_text(on_gpu(Transformer, 256, 2), range(64, 1600, 64))


def gradient_accumulation():
    model = on_gpu(Transformer, 512, 2)
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(1, 39):
        model.loss(tokens(4, 256)).backward()
        if step % 8 == 0:
            optimizer.step()
            optimizer.zero_grad()


def bounded_queue():
    model, recent = on_gpu(feed_forward, 1024), collections.deque(maxlen=24)
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(40):
        features = model(torch.rand(4096, 1024, device="cuda"))
        recent.append(features.detach())
        learn(features.mean(), optimizer)


ALL = [
    language_model,
    recomputed_activations,
    mixture_of_experts,
    images,
    message_passing,
    prefetching,
    generation,
    growing_inputs,
    gradient_accumulation,
    bounded_queue,
]
