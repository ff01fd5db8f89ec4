"""Ranks a catalogue of songs for every listener, and exports twenty for each."""

import torch


class Recommender(torch.nn.Module):
    def __init__(self, n_users, n_songs, rank=96):
        super().__init__()
        self.users = torch.nn.Embedding(n_users, rank)
        self.songs = torch.nn.Embedding(n_songs, rank)

    @torch.inference_mode()
    def recommend(self, user_ids, k):
        affinity = self.users(user_ids) @ self.songs.weight.T
        ranking = affinity.argsort(dim=1, descending=True)
        return ranking[:, :k]


def export(model, n_users):
    playlists = {}
    for first in range(0, n_users, 256):
        user_ids = torch.arange(first, min(first + 256, n_users), device="cuda")
        playlists[first] = model.recommend(user_ids, k=20)
    return torch.cat(list(playlists.values())).cpu().numpy()


table = export(Recommender(30_000, 50_000).cuda(), 30_000)
print("exported", table.shape)
