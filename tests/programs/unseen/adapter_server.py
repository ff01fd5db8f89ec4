"""Answers the requests of many tenants, loading the LoRA adapter of each on demand."""

import random

import torch
from peft import LoraConfig, get_peft_model
from transformers import GPTNeoXConfig, GPTNeoXModel

RESIDENT = 10
lora = LoraConfig(r=512, target_modules=["query_key_value", "dense_h_to_4h"])
config = GPTNeoXConfig(
    hidden_size=1024, intermediate_size=4096, num_hidden_layers=3, num_attention_heads=8
)
torch.set_default_device("cuda")
model = get_peft_model(GPTNeoXModel(config), lora).eval()
recent = []


def answer(tenant, length):
    if tenant in recent:
        recent.remove(tenant)
    else:
        model.add_adapter(tenant, lora)
    recent.append(tenant)
    model.set_adapter(tenant)
    if len(recent) > RESIDENT:
        model.delete_adapter(recent.pop(0))
    with torch.no_grad():
        states = model(input_ids=torch.randint(50000, (4, length))).last_hidden_state
    return states[:, -1].cpu()


traffic = random.Random(11)
replies = [answer(f"tenant{traffic.randrange(30)}", traffic.randint(200, 320)) for _ in range(70)]
print(len(replies), "replies")
