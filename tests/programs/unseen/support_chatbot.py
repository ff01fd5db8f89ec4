"""Fine-tunes a small chat model on short support conversations."""

import torch
from accelerate import Accelerator
from transformers import Qwen2Config, Qwen2ForCausalLM

config = Qwen2Config(
    vocab_size=32000,
    hidden_size=1536,
    intermediate_size=6144,
    num_hidden_layers=14,
    num_attention_heads=12,
    num_key_value_heads=2,
    use_cache=False,
)
accelerator = Accelerator(gradient_accumulation_steps=4)
with accelerator.device:
    model = Qwen2ForCausalLM(config)
optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5, fused=True)
model, optimizer = accelerator.prepare(model, optimizer)

for _ in range(16):
    turns = torch.randint(config.vocab_size, (1, 128), device=accelerator.device)
    with accelerator.accumulate(model):
        accelerator.backward(model(input_ids=turns, labels=turns).loss)
        optimizer.step()
        optimizer.zero_grad()
accelerator.print("done")
