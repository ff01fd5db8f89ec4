"""Replays a notebook in which a cell fails on a typo, and is corrected and run again."""

import sys
import tempfile

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

SETUP = """
import torch, torchvision
torch.backends.cudnn.enabled = False
with torch.device("cuda"):
    resnet = torchvision.models.resnet50(num_classes=10)
sgd = torch.optim.SGD(resnet.parameters(), lr=0.1)

def fit(steps, reduction):
    for _ in range(steps):
        scores = resnet(torch.rand(32, 3, 224, 224, device="cuda"))
        wanted = torch.randint(10, (32,), device="cuda")
        torch.nn.functional.cross_entropy(scores, wanted, reduction=reduction).backward()
        sgd.step()
        sgd.zero_grad()
"""
cells = [SETUP, "fit(2, 'mean')", "fit(3, 'average')", "fit(3, 'mean')"]

with tempfile.TemporaryDirectory() as profile:
    settings = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=settings, ipython_dir=profile)
    for cell in cells:
        succeeded = shell.run_cell(cell).success
sys.exit(0 if succeeded else 1)
