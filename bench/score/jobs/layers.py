"""Runs one stock layer at several sizes, and gives the peak allocated at each."""

import copy
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Llama4TextConfig, LlamaConfig
from transformers.activations import ACT2FN
from transformers.models.llama import modeling_llama as llama
from transformers.models.llama4 import modeling_llama4 as llama4

from .cases import Case, measure_each

# What is measured. It keeps alive all that is on the card meanwhile.
Pass = Callable[[], object]
# The table has the median of so many.
PASSES = 10


def _input(shape: tuple[int, ...], settings: Case) -> Tensor:
    return torch.randn(shape, dtype=settings["dtype"], requires_grad=True)


def _with_twin(layer: nn.Module) -> nn.Module:
    """Liger's own layer lay on the card beside the one that was measured."""
    layer.register_module("twin", copy.deepcopy(layer))
    return layer


def _with_new_gradient(layer: nn.Module, x: Tensor, retain_graph: bool = True) -> Pass:
    def run() -> None:
        y = layer(x)
        y.backward(torch.randn_like(y), retain_graph=retain_graph)

    return run


def _with_kept_gradient(layer: nn.Module, x: Tensor) -> Pass:
    gradient = torch.randn_like(x)
    return lambda: layer(x).backward(gradient, retain_graph=True)


def cross_entropy(s: Case) -> Pass:
    logits = _input((s["B"] * s["T"], s["V"]), s)
    labels = torch.randint(s["V"], (len(logits),))
    return lambda: nn.CrossEntropyLoss()(logits, labels).backward()


def linear_cross_entropy(s: Case) -> Pass:
    head = _with_twin(nn.Linear(s["H"], s["V"], bias=False, dtype=s["dtype"]))
    x, labels = _input((s["BT"], s["H"]), s), torch.randint(s["V"], (s["BT"],))
    return lambda: nn.CrossEntropyLoss()(head(x), labels).backward()


def kl_divergence(s: Case) -> Pass:
    predicted = _input((s["B"] * s["T"], s["V"]), s).log_softmax(-1)
    wanted, loss = torch.rand_like(predicted), nn.KLDivLoss(reduction="batchmean")
    return lambda: loss(predicted, wanted).backward(retain_graph=True)


def embedding(s: Case) -> Pass:
    layer = _with_twin(nn.Embedding(s["V"], s["D"], dtype=s["dtype"]))
    return _with_new_gradient(layer, torch.randint(s["V"], (s["B"], s["T"])), retain_graph=False)


def gated_mlp(s: Case) -> Pass:
    config = LlamaConfig(
        **{key: s[key] for key in ("hidden_size", "intermediate_size", "hidden_act")}
    )
    layer = llama.LlamaMLP(config).to(s["dtype"])
    x = _input((s.get("bsz") or s["B"], s["T"], s["hidden_size"]), s)
    # The layer was timed first, which left cuBLAS a workspace in the backward pass's thread too.
    _with_new_gradient(layer, x.detach())()
    layer.zero_grad()
    if s["pass"] == "forward":
        return partial(layer, x)
    if s["pass"] == "backward":
        return partial(layer(x).backward, torch.randn_like(x), retain_graph=True)
    return _with_new_gradient(layer, x)


def layer_norm(s: Case) -> Pass:
    return _with_kept_gradient(_with_twin(nn.LayerNorm(s["N"])), _input((s["M"], s["N"]), s))


def llama_rms_norm(s: Case) -> Pass:
    return _with_kept_gradient(_with_twin(llama.LlamaRMSNorm(s["H"])), _input((s["M"], s["H"]), s))


def rms_norm(s: Case) -> Pass:
    x = _input((s["S"], s["B"], s["H"]), {"dtype": torch.bfloat16})
    layer = nn.RMSNorm(s["H"], dtype=x.dtype)

    def run() -> None:
        y = layer(x)
        y.sum().backward()

    return run


def group_norm(s: Case) -> Pass:
    """Both passes were run, whichever the row names."""
    layer = _with_twin(nn.GroupNorm(s["C"] // s["channels_per_group"], s["C"]))
    return _with_kept_gradient(layer, _input((s["M"], s["C"], s["H"]), s))


def activation(layer: nn.Module, s: Case) -> Pass:
    """It was given one vector, though the row also names a number of them."""
    return _with_new_gradient(layer, _input((s["N"],), s))


def rotation(is_llama4: bool, s: Case) -> Pass:
    length = s.get("T") or s["seq_len"]
    width = (s.get("H") or s["hidden_size"]) // s["num_q_heads"]
    inputs = [_input((1, length, s[heads], width), s) for heads in ("num_q_heads", "num_kv_heads")]
    positions = torch.arange(length)[None]
    rotate: Any
    if is_llama4:
        embed = llama4.Llama4TextRotaryEmbedding(Llama4TextConfig(head_dim=width))
        rotate, angles = llama4.apply_rotary_emb, [embed(inputs[0], positions)]
    else:
        inputs = [each.transpose(1, 2) for each in inputs]
        embed = llama.LlamaRotaryEmbedding(LlamaConfig(head_dim=width))
        rotate, angles = llama.apply_rotary_pos_emb, embed(inputs[0], positions)
    gradients = [torch.randn_like(each) for each in inputs]
    return lambda: torch.autograd.grad(rotate(*inputs, *angles), inputs, gradients, True)


# By the table's names.
LAYERS: dict[str, Callable[[Case], Pass]] = {
    "cross_entropy": cross_entropy,
    "embedding": embedding,
    "fused_linear_cross_entropy": linear_cross_entropy,
    "geglu": gated_mlp,
    "group_norm": group_norm,
    "kl_div": kl_divergence,
    "layer_norm": layer_norm,
    "llama4_rope": partial(rotation, True),
    "megatron_rms_norm": rms_norm,
    "relu_squared": partial(activation, ACT2FN["relu2"]),
    "rms_norm": llama_rms_norm,
    "rope": partial(rotation, False),
    "softmax": partial(activation, nn.Softmax(-1)),
    "swiglu": gated_mlp,
    "tiled_geglu": gated_mlp,
    "tiled_swiglu": gated_mlp,
}


def _peak(layer: str, settings: Case) -> int:
    dtype = getattr(torch, settings.get("dtype", "torch.float32").removeprefix("torch."))
    with torch.device("cuda"):
        run = LAYERS[layer](settings | {"dtype": dtype})
    peaks: list[int] = []
    for _ in range(PASSES):
        torch.cuda.reset_peak_memory_stats()
        run()
        peaks.append(torch.cuda.max_memory_allocated())
    return statistics.median_low(peaks)


def measure(case: Case) -> Case:
    return {"allocated": [_peak(case["layer"], settings) for settings in case["sizes"]]}


if __name__ == "__main__":
    measure_each(measure)
