"""Fine-tunes an image model with Lightning, and ends by averaging its last three epochs."""

import copy

import lightning as L
import timm
import torch
from torch.utils.data import DataLoader, TensorDataset


class Flowers(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = timm.create_model("vit_base_patch32_224", depth=4, num_classes=102)

    def training_step(self, batch, batch_idx):
        images, species = batch
        return torch.nn.functional.cross_entropy(self.net(images), species)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=5e-5)


class Soup(L.Callback):
    def __init__(self):
        self.ingredients = []

    def on_train_epoch_end(self, trainer, module):
        self.ingredients.append(copy.deepcopy(module.state_dict()))

    def on_train_end(self, trainer, module):
        last = self.ingredients[-3:]
        module.load_state_dict({name: sum(s[name] for s in last) / 3 for name in last[0]})


torch.backends.cudnn.enabled = False
photos = TensorDataset(torch.rand(24, 3, 224, 224), torch.randint(102, (24,)))
trainer = L.Trainer(
    accelerator="gpu",
    devices=1,
    max_epochs=30,
    callbacks=[Soup()],
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(Flowers(), DataLoader(photos, batch_size=8))
