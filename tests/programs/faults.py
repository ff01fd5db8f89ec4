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
