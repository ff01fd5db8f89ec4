"""Tunes LoRA adapters with an effective batch made of sixteen small ones."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import OPTConfig, OPTForCausalLM

PARTS = 16

with torch.device("cuda"):
    base = OPTForCausalLM(OPTConfig(vocab_size=8000, num_hidden_layers=6))
    tuned = get_peft_model(base, LoraConfig(r=8, target_modules=["k_proj", "fc1"]))
adamw = torch.optim.AdamW([p for p in tuned.parameters() if p.requires_grad], lr=2e-4)

for update in range(3):
    combined = 0
    for part in torch.randint(4, 8000, (PARTS * 4, 512), device="cuda").chunk(PARTS):
        share = tuned(input_ids=part, labels=part, use_cache=False).loss / PARTS
        combined = combined + share
    combined.backward()
    adamw.step()
    adamw.zero_grad()
    print(update, combined.item())
