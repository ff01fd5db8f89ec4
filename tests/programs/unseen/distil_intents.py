"""Distils a deep intent classifier into a shallow one."""

import torch
import torch.nn.functional as F
from transformers import BertConfig, BertForSequenceClassification

TEMPERATURE = 2.0

with torch.device("cuda"):
    teacher = BertForSequenceClassification(BertConfig(num_hidden_layers=12, num_labels=60))
    student = BertForSequenceClassification(BertConfig(num_hidden_layers=2, num_labels=60))
teacher.eval()
optimizer = torch.optim.AdamW(student.parameters(), lr=1e-4)

for step in range(12):
    input_ids = torch.randint(1000, 30000, (48, 160)).cuda()
    teacher_logits = teacher(input_ids).logits
    student_logits = student(input_ids).logits
    loss = F.kl_div(
        F.log_softmax(student_logits / TEMPERATURE, dim=-1),
        F.softmax(teacher_logits.detach() / TEMPERATURE, dim=-1),
        reduction="batchmean",
    )
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step} kl {loss.item():.3f}")
