"""Trains a tagger with Lightning, and reports its confidence at the end of the epoch."""

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Tagger(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(5000, 256), nn.GELU(), nn.Linear(256, 3000))

    def training_step(self, batch, batch_idx):
        words, tags = batch
        scores = self.layers(words).flatten(0, 1)
        return {"loss": nn.functional.cross_entropy(scores, tags.flatten()), "scores": scores}

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


class Confidence(lightning.Callback):
    def on_train_epoch_start(self, trainer, module):
        self.seen = []

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.seen.append(outputs["scores"].detach().softmax(-1))

    def on_train_epoch_end(self, trainer, module):
        print("confidence", sum(p.amax(-1).mean().item() for p in self.seen) / len(self.seen))


sentences = TensorDataset(torch.randint(5000, (3200, 200)), torch.randint(3000, (3200, 200)))
trainer = lightning.Trainer(
    accelerator="cuda",
    devices=1,
    max_epochs=1,
    callbacks=[Confidence()],
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(Tagger(), DataLoader(sentences, batch_size=32))
