"""Trains a forecaster with Lightning, accumulating more batches as the epochs go by."""

import lightning
import torch
from lightning.pytorch.callbacks import GradientAccumulationScheduler
from torch import nn
from torch.utils.data import DataLoader


class Forecaster(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(8, 4096), nn.GELU(), nn.Linear(4096, 8))
        self.held_out = []

    def training_step(self, series, batch_idx):
        return nn.functional.mse_loss(self.net(series[:, :-1]), series[:, 1:])

    def validation_step(self, series, batch_idx):
        self.held_out.append(self.net[:2](series))

    def on_validation_epoch_end(self):
        self.log("spread", torch.stack([h.std() for h in self.held_out]).mean())
        self.held_out.clear()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


trainer = lightning.Trainer(
    accelerator="cuda",
    devices=1,
    max_epochs=4,
    callbacks=[GradientAccumulationScheduler({0: 2, 1: 4, 2: 8})],
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
training, validation = torch.randn(384, 512, 8), torch.randn(192, 512, 8)
trainer.fit(Forecaster(), DataLoader(training, 16), DataLoader(validation, 16))
