"""Pretrains a small multilingual encoder by filling in every eighth token."""

import torch
from transformers import XLMRobertaConfig, XLMRobertaForMaskedLM

config = XLMRobertaConfig(
    vocab_size=250_002,
    hidden_size=256,
    num_hidden_layers=4,
    num_attention_heads=4,
    intermediate_size=1024,
    max_position_embeddings=514,
)
with torch.device("cuda"):
    mlm = XLMRobertaForMaskedLM(config)
adamw = torch.optim.AdamW(mlm.parameters(), lr=1e-4)


def masked_loss(tokens):
    corrupted = tokens.clone()
    corrupted[:, ::8] = config.vocab_size - 1
    states = mlm.roberta(corrupted).last_hidden_state
    log_probs = mlm.lm_head(states).log_softmax(-1)[:, ::8]
    return -log_probs.gather(-1, tokens[:, ::8, None]).mean()


for _ in range(10):
    masked_loss(torch.randint(4, 250_000, (8, 384), device="cuda")).backward()
    adamw.step()
    adamw.zero_grad()
