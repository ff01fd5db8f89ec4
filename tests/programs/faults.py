"""Programs with a memory fault, for a card of 8 GiB. A comment marks the line to blame."""

import ctypes

import torch
from networks import Transformer, feed_forward, learn, on_gpu, tokens

MIB = 1 << 20


def hold_outside_pytorch(mib):
    torch.cuda.init()
    pointer, size = ctypes.c_void_p(), ctypes.c_size_t(mib * MIB)
    assert ctypes.CDLL("libcuda.so.1").cudaMalloc(ctypes.byref(pointer), size) == 0


def sudden_request():
    """A request of 4.21 GiB, which has worked many times, fails with little in use."""
    hold_outside_pytorch(1200)
    scores = []
    for _ in range(12):
        for _ in range(3):
            torch.empty(4311 * MIB, dtype=torch.uint8, device="cuda")
        scores.append(torch.empty(6 * MIB, dtype=torch.uint8, device="cuda"))  # blame


def kept_graph():
    model, judge, total = on_gpu(feed_forward, 512), on_gpu(feed_forward, 512), 0
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(30):
        output = model(torch.rand(1024, 512, device="cuda"))
        total = total + judge(output.detach()).std()  # blame
        learn(output.mean(), optimizer)


@torch.no_grad()
def kept_outputs():
    model, outputs = on_gpu(Transformer, 256, 2), []
    for step in range(1000):
        batch = tokens(4, 256 + step % 5 * 32)
        outputs.append(model(batch))  # blame


def kept_on_two_gpus():
    replicas, losses = [feed_forward(512).cuda(device) for device in (0, 1)], []
    for _ in range(12):
        inputs = [torch.rand(2048, 512, device=device) for device in (0, 1)]
        outputs = torch.nn.parallel.parallel_apply(replicas, inputs)
        losses += [output.norm() for output in outputs]  # blame


def one_long_input():
    model = on_gpu(Transformer, 256, 2)
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(30):
        batch = tokens(8, 9000 if step == 23 else 300 + step % 7 * 40)
        learn(model.loss(batch), optimizer)  # blame


def validation_with_autograd():
    model = on_gpu(Transformer, 256, 2)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(4):
        for _ in range(6):
            learn(model.loss(tokens(4, 128)), optimizer)
        losses = [model.loss(tokens(4, 128)) for _ in range(20)]  # blame
        print(sum(losses).item())
        del losses


def too_large():
    model = on_gpu(Transformer, 2048, 12)
    optimizer = torch.optim.Adam(model.parameters())
    learn(model.loss(tokens(1, 128)), optimizer)  # blame


def crowded_card():
    hold_outside_pytorch(7000)
    on_gpu(Transformer, 2048, 8)  # blame


def summed_losses():
    """Dies within a few steps."""
    model, total = on_gpu(Transformer, 512, 4), 0
    while True:
        batch = tokens(16, 512)
        total += model.loss(batch)  # blame


def joined_predictions():
    model, predictions = on_gpu(feed_forward, 512), torch.empty(0, 512, device="cuda")
    for _ in range(30):
        with torch.no_grad():
            output = model(torch.rand(2048, 512, device="cuda"))
        predictions = torch.cat([predictions, output])  # blame


def kept_every_tenth_step():
    model, samples = on_gpu(feed_forward, 512), []
    optimizer = torch.optim.SGD(model.parameters())
    for step in range(80):
        output = model(torch.rand(2048, 512, device="cuda"))
        if step % 10 == 0:
            samples.append(output.detach().clone())  # blame
        learn(output.mean(), optimizer)


def fatal_first_validation():
    model = on_gpu(Transformer, 512, 4)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(8):
        learn(model.loss(tokens(4, 256)), optimizer)
    losses = []
    for _ in range(100):
        batch = tokens(4, 256)
        losses.append(model.loss(batch))  # blame


def too_many_activations():
    model = on_gpu(Transformer, 512, 48)
    optimizer = torch.optim.Adam(model.parameters())
    learn(model.loss(tokens(32, 512)), optimizer)  # blame


def ever_longer_inputs():
    model = on_gpu(Transformer, 256, 2)
    optimizer = torch.optim.Adam(model.parameters())
    for length in range(500, 20000, 200):
        learn(model.loss(tokens(8, length)), optimizer)  # blame


def all_pairs():
    points = torch.rand(100_000, 3, device="cuda")
    return points[:, None] - points  # blame
