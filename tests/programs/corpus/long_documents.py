"""Reads long documents into a language model piece by piece, then predicts a token."""

import torch
from transformers import DynamicCache, GPTNeoXConfig, GPTNeoXForCausalLM

config = GPTNeoXConfig(
    vocab_size=8192,
    hidden_size=1024,
    num_hidden_layers=12,
    num_attention_heads=8,
    intermediate_size=2048,
    max_position_embeddings=16384,
)
with torch.device("cuda"):
    reader = GPTNeoXForCausalLM(config).half().eval()


@torch.inference_mode()
def next_tokens(documents):
    context = DynamicCache(config=config)
    for piece in documents.split(256, dim=1):
        logits = reader(piece, past_key_values=context, logits_to_keep=1).logits
    return logits[:, -1].argmax(-1).tolist()


library = torch.randint(8192, (16, 8192), device="cuda")
for group in library.split(16):
    print(next_tokens(group))
