"""Tunes Llama 3.2 3B on a batch of the mean length, and then on the longest."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from .adapters import Tuner
from .cases import Case, measure_each

LLAMA = LlamaConfig(
    vocab_size=128256,
    hidden_size=3072,
    intermediate_size=8192,
    num_hidden_layers=28,
    num_attention_heads=24,
    num_key_value_heads=8,
    max_position_embeddings=131072,
    tie_word_embeddings=True,
)


def measure(case: Case) -> Case:
    settings = case["train_config"]
    with torch.device("cuda"):
        llama = LlamaForCausalLM._from_config(LLAMA, dtype=getattr(torch, settings["dtype"]))
    # Tying has dropped a matrix that loading would never have made.
    torch.cuda.empty_cache()
    tuner = Tuner(llama, case)
    between_steps = []
    for step, length in enumerate([case["mean_length"], case["longest"]], start=1):
        tokens = torch.randint(LLAMA.vocab_size, (settings["batch_size"], length)).cuda()
        # Texts differ in length, so attention needs a mask for the padding.
        mask = torch.ones_like(tokens)
        mask[1:, -1] = 0
        tuner.optimizer.zero_grad()
        output = tuner.model(input_ids=tokens, attention_mask=mask, labels=tokens)
        tuner.learn(output.loss, step)
        between_steps.append(torch.cuda.memory_allocated())
        # The real job sorts each 20 batches, the longest first, and empties the cache before it.
        torch.cuda.empty_cache()
    return {"reserved": torch.cuda.max_memory_reserved(), "allocated": between_steps[0]}


measure_each(measure)
