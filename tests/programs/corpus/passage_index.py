"""Embeds passages for retrieval by the state of their first token."""

import torch
from transformers import BertConfig, BertModel

with torch.device("cuda"):
    encoder = BertModel(BertConfig(num_hidden_layers=2)).eval()


@torch.no_grad()
def embed(token_ids):
    return encoder(input_ids=token_ids).last_hidden_state[:, 0]


def build_index(batches):
    vectors = []
    for _ in range(batches):
        vectors.append(embed(torch.randint(1000, 30000, (48, 512), device="cuda")))
    return torch.nn.functional.normalize(torch.cat(vectors))


index = build_index(100)
print("index of", tuple(index.shape))
