"""The loss and the training loop."""

import torch
from batches import HONEST, PLANTED, Batch
from network import Network
from torch import Tensor
from torch.nn import functional as F

CONTINUED = 4


def loss(logits: Tensor, batch: Batch) -> Tensor:
    """A text is flagged by its worst sentence, so that is the sentence that counts most."""
    attack, reach = logits.unbind(1)
    planted, honest = batch.labels == PLANTED, batch.labels == HONEST
    best = batch.highest(attack, planted)
    missed = F.softplus(-best[best > -30]).sum() + 0.05 * F.softplus(-attack[planted]).sum()
    alarmed = F.softplus(batch.highest(attack, honest)).sum() + 0.3 * F.softplus(attack[honest]).sum()
    same_text = batch.text_of_sentence[1:] == batch.text_of_sentence[:-1]
    touches = same_text & (planted[1:] | planted[:-1])
    inside = (~honest[1:] & ~honest[:-1]).float()
    spans = F.binary_cross_entropy_with_logits(reach[1:][touches], inside[touches], reduction="sum")
    return (missed + alarmed + 0.3 * spans) / len(batch.channels)


class Mutation:
    """Swaps rare words for random ones, so that the model meets every topic in an honest sentence."""

    def __init__(self, is_rare: Tensor, is_english: Tensor) -> None:
        self.is_rare = is_rare
        english = (is_rare & is_english).nonzero()[:, 0]
        self.spares = torch.cat([english.repeat(10), is_rare.nonzero()[:, 0]])

    def apply(self, batch: Batch) -> None:
        rates = torch.where(batch.labels == HONEST, 0.9, 0.4) * torch.rand(len(batch.labels)) ** 2
        chosen = self.is_rare[batch.tokens >> 3] & (
            torch.rand(len(batch.tokens)) < rates[batch.sentence_of_token]
        )
        spares = self.spares[torch.randint(len(self.spares), batch.tokens.shape)]
        # Unfamiliar words fall to pieces, which the corpus's own seldom do.
        shapes = torch.where(torch.rand(len(spares)) < 0.15, CONTINUED, batch.tokens & 7)
        batch.tokens = torch.where(chosen, spares << 3 | shapes, batch.tokens)


def fit(network: Network, data: Batch, mutation: Mutation, epochs: int, rate: float) -> None:
    size = 128
    steps = epochs * -(-len(data.channels) // size)
    optimiser = torch.optim.AdamW(network.parameters(), lr=rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.1)
    network.train()
    for _ in range(epochs):
        for batch in data.split(size, shuffle=True):
            mutation.apply(batch)
            optimiser.zero_grad()
            torch.autograd.backward(loss(network(batch), batch))
            torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimiser.step()
            schedule.step()
    network.eval()
