"""Learns to map captions to the latents of an autoencoder, and then renders a poster."""

import torch
from diffusers import AutoencoderTiny
from torch import nn

torch.backends.cudnn.enabled = False

with torch.device("cuda"):
    vae = AutoencoderTiny().requires_grad_(False)
    prior = nn.Sequential(
        nn.Linear(512, 8192), nn.SiLU(), nn.Linear(8192, 8192), nn.SiLU(), nn.Linear(8192, 4096)
    )
optimizer = torch.optim.AdamW(prior.parameters(), lr=1e-4, amsgrad=True, fused=True)

for _ in range(15):
    captions = torch.randn(4, 512, device="cuda")
    latents = vae.encode(torch.rand(4, 3, 256, 256, device="cuda")).latents
    optimizer.zero_grad()
    nn.functional.mse_loss(prior(captions), latents.flatten(1)).backward()
    optimizer.step()

with torch.no_grad():
    sketch = prior(torch.randn(1, 512, device="cuda")).view(1, 4, 32, 32)
    poster = vae.decode(nn.functional.interpolate(sketch, size=(96, 96))).sample
print(poster.shape)
