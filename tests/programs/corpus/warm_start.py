"""Fine-tunes a vision transformer in bfloat16, starting from float32 weights on disk."""

import tempfile
from pathlib import Path

import timm
import torch
from safetensors.torch import load_file, save_file

torch.backends.cudnn.enabled = False

with torch.device("cuda"):
    vit = timm.create_model("vit_large_patch32_224", depth=16, num_classes=37)

with tempfile.TemporaryDirectory() as folder:
    weights_file = Path(folder) / "model.safetensors"
    save_file(vit.state_dict(), weights_file)
    vit.bfloat16()
    pretrained = load_file(weights_file, device="cuda")
print(vit.load_state_dict(pretrained, strict=False))

sgd = torch.optim.SGD(vit.parameters(), lr=0.01, momentum=0.9)
for _ in range(8):
    photos = torch.randn(16, 3, 224, 224, device="cuda", dtype=torch.bfloat16)
    breeds = torch.randint(37, (16,), device="cuda")
    torch.nn.functional.cross_entropy(vit(photos), breeds).backward()
    sgd.step()
    sgd.zero_grad()
