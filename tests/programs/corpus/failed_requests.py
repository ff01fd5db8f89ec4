"""Serves classification requests, and reports those that failed at the end."""

import torch
from torch import nn

LABELS = {"en": 12, "de": 9, "fr": 9}

with torch.device("cuda"):
    trunk = nn.Sequential(nn.Embedding(40_000, 1024), nn.Linear(1024, 4096), nn.GELU())
    heads = nn.ModuleDict({code: nn.Linear(4096, count) for code, count in LABELS.items()})


@torch.no_grad()
def classify(request):
    hidden = trunk(request["tokens"].cuda())
    return heads[request["language"]](hidden.mean(1)).argmax(-1).tolist()


def serve(requests):
    answers, failures = {}, {}
    for number, request in enumerate(requests):
        try:
            answers[number] = classify(request)
        except KeyError as error:
            failures[number] = error
    print(len(answers), "answered;", len(failures), "failed:", set(map(str, failures.values())))


serve(
    {"language": language, "tokens": torch.randint(40_000, (16, 400))}
    for language in ["en", "de", "en", "pt", "fr"] * 70
)
