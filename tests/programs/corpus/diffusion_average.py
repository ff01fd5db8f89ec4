"""Trains a diffusion model, starts averaging its weights after a warm-up, and samples."""

import torch
from diffusers import DDIMScheduler, UNet2DModel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

torch.backends.cudnn.enabled = False

with torch.device("cuda"):
    unet = UNet2DModel(
        block_out_channels=(128, 384),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
    )
schedule = DDIMScheduler()
schedule.set_timesteps(4)
adamw = torch.optim.AdamW(unet.parameters(), lr=1e-4)
averaged, gallery = None, []

for step in range(1, 25):
    faces = torch.rand(8, 3, 64, 64, device="cuda")
    noise, times = torch.randn_like(faces), torch.randint(1000, (8,), device="cuda")
    guess = unet(schedule.add_noise(faces, noise, times), times).sample
    torch.nn.functional.mse_loss(guess, noise).backward()
    adamw.step()
    adamw.zero_grad()
    if step == 6:
        averaged = AveragedModel(unet, multi_avg_fn=get_ema_multi_avg_fn(0.999))
    if averaged is not None:
        averaged.update_parameters(unet)
    if step % 8 == 0:
        with torch.no_grad():
            canvas = torch.randn(4, 3, 64, 64, device="cuda")
            for t in range(750, -1, -250):
                canvas = schedule.step(averaged(canvas, t).sample, t, canvas).prev_sample
        gallery.append(canvas.cpu())
