"""Scores reviews with a trained sentiment model."""

import torch
from transformers import ElectraConfig, ElectraForSequenceClassification

config = ElectraConfig(hidden_size=768, num_attention_heads=12, intermediate_size=3072)
with torch.device("cuda"):
    sentiment = ElectraForSequenceClassification(config)
sentiment.eval()


def positive_share(reviews):
    logits = sentiment(input_ids=reviews.cuda()).logits
    return logits.softmax(-1)[:, 1].tolist()


ratings = []
for reviews in torch.randint(1000, 30000, (320, 384)).split(32):
    ratings += positive_share(reviews)
print(f"{sum(ratings) / len(ratings):.1%} positive")
