"""What PEFT's two jobs share: the method of a row, and a step of its optimizer."""

from typing import Any

import peft
import torch
from peft.optimizers import create_lorafa_optimizer

from .cases import Case


class Tuner:
    def __init__(self, base: Any, case: Case) -> None:
        self._settings = settings = case["train_config"]
        self.model = base
        if case["peft_config"] is not None:
            method = peft.PeftConfig.from_peft_type(**case["peft_config"])
            is_upcast = settings["autocast_adapter_dtype"]
            self.model = peft.get_peft_model(base, method, autocast_adapter_dtype=is_upcast)
        self.model.train()
        self.optimizer = self._make_optimizer()
        # A method that has changed since the row was measured is another job.
        trained = sum(each.numel() for each in self.model.parameters() if each.requires_grad)
        if trained != case["trained"]:
            raise ValueError(f"it trains {trained:,} parameters, and not {case['trained']:,}")

    def _make_optimizer(self) -> Any:
        kind, options = self._settings["optimizer_type"], self._settings["optimizer_kwargs"]
        if kind == "lora-fa":
            return create_lorafa_optimizer(self.model, **options)
        return getattr(torch.optim, kind)(self.model.parameters(), **options)

    def learn(self, loss: torch.Tensor, step: int) -> None:
        loss.backward()
        if limit := self._settings["grad_norm_clip"]:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), limit)
        self.optimizer.step()
        # Methods that move rank between layers keep scores for it.
        if hasattr(self.model, "update_and_allocate"):
            self.model.update_and_allocate(step)
