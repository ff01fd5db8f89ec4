"""Decodes latents into pictures, and puts off making thumbnails until the end."""

import torch
from diffusers import AutoencoderTiny

torch.backends.cudnn.enabled = False

with torch.device("cuda"):
    autoencoder = AutoencoderTiny(num_decoder_blocks=(1, 1, 1, 1)).eval()
autoencoder.requires_grad_(False)
pending = []


def render(seed):
    generator = torch.Generator("cuda").manual_seed(seed)
    latents = torch.randn(2, 4, 96, 96, device="cuda", generator=generator)
    pictures = autoencoder.decode(latents).sample

    def thumbnail():
        return torch.nn.functional.avg_pool2d(pictures, 16).cpu()

    pending.append(thumbnail)


for seed in range(240):
    render(seed)
contact_sheet = torch.cat([job() for job in pending])
print(contact_sheet.shape)
