"""Tunes the transformer of FLUX.2 klein 4B, on prompts and images that are already encoded."""

import torch
from diffusers import Flux2Transformer2DModel
from transformers import Dinov2Config, Dinov2Model

from .adapters import Tuner
from .cases import Case, measure_each

PROMPT_WIDTH = 7680
KLEIN = {
    "num_layers": 5,
    "num_single_layers": 20,
    "num_attention_heads": 24,
    "joint_attention_dim": PROMPT_WIDTH,
    "guidance_embeds": False,
}
# A token stands for a square of this many pixels a side, in this many channels.
PATCH, CHANNELS = 16, 128
POSITION_AXES = 4
DINOV2_BASE = Dinov2Config(image_size=518)
# The second is the first with the optimizer's state, and the third finds the cache as it stays.
STEPS = 3


def _move(model: torch.nn.Module, device: str) -> None:
    """As `to` does, but a matrix of weights is not written, and so costs the host no memory."""

    def moved(tensor: torch.Tensor) -> torch.Tensor:
        is_weights = tensor.is_floating_point() and tensor.dim() > 1
        return torch.empty_like(tensor, device=device) if is_weights else tensor.to(device)

    model._apply(moved)


def measure(case: Case) -> Case:
    settings = case["train_config"]
    dtype = getattr(torch, settings["dtype"])
    batch, words = settings["batch_size"], settings["max_sequence_length"]
    patches = (settings["resolution"] // PATCH) ** 2
    examples = len(settings["instance_prompts"]) - settings["valid_size"] - settings["test_size"]
    with torch.device("meta"):
        klein = Flux2Transformer2DModel(**KLEIN).to(dtype)
        judge = Dinov2Model(DINOV2_BASE)
    if settings["use_gc"]:
        klein.enable_gradient_checkpointing()

    # As in the real job, the model is adapted on the card and leaves it for a while, which frees
    # what its views kept alive. The model that judges the images stays there throughout.
    tuner = Tuner(klein.to_empty(device="cuda"), case)
    _move(tuner.model, "cpu")
    torch.cuda.empty_cache()
    judge.to_empty(device="cuda")
    prompts = torch.randn(examples, words, PROMPT_WIDTH, dtype=dtype, device="cuda")
    images = torch.randn(examples, patches, CHANNELS, dtype=dtype, device="cuda")
    _move(tuner.model, "cuda")

    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    for step in range(1, STEPS + 1):
        chosen = torch.randint(examples, (batch,)).cuda()
        image, prompt = images[chosen], prompts[chosen]
        noise = torch.randn_like(image)
        tuner.optimizer.zero_grad()
        (velocity,) = tuner.model(
            hidden_states=image.lerp(noise, 0.5),
            encoder_hidden_states=prompt,
            timestep=torch.full((batch,), 0.5, device="cuda"),
            img_ids=chosen.new_zeros(batch, patches, POSITION_AXES),
            txt_ids=chosen.new_zeros(batch, words, POSITION_AXES),
            return_dict=False,
        )
        tuner.learn(torch.nn.functional.mse_loss(velocity.float(), (noise - image).float()), step)
    return {
        "reserved": torch.cuda.max_memory_reserved(),
        "allocated": torch.cuda.memory_allocated(),
    }


measure_each(measure)
