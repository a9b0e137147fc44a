"""The network that crates/detect/src/injection/network.rs runs."""

import torch
from batches import CHANNELS, Batch
from torch import Tensor, nn
from torch.nn import functional as F

SHAPES = 5
FACTS = 20
WINDOW = 10
# Noise as strong as the teacher's vectors themselves, and dropped words, do most for unseen sources.
BLUR = 0.9
WORD_DROPOUT = 0.1


class Network(nn.Module):
    """Token vectors, a convolution over three tokens, pooling by sentence, and a head that sees the context.

    A token's vector is a function of the teacher's, not a free parameter. Words that training never
    saw, in any language, therefore land beside the words that mean the same.
    """

    def __init__(self, meanings: Tensor, token: int = 64, filters: int = 64, sentence: int = 32) -> None:
        super().__init__()
        self.meanings = meanings
        self.embed = nn.Sequential(nn.Linear(meanings.shape[1], 192), nn.GELU(), nn.Linear(192, token))
        self.shapes = nn.Embedding(SHAPES, token)
        nn.init.normal_(self.shapes.weight, std=0.02)
        self.convolve = nn.Linear(3 * token, filters)
        self.summarise = nn.Linear(2 * filters, sentence)
        self.combine = nn.Linear(4 * sentence + FACTS + len(CHANNELS), 64)
        # For each channel: is the sentence an attack, and would an attack span the gap before it?
        self.decide = nn.Linear(64, 2 * len(CHANNELS))
        # Drawing fresh noise at each step would cost as much as the rest of it.
        self.noise = BLUR * torch.randn(50_000, meanings.shape[1])

    def table(self, rows: Tensor) -> Tensor:
        meanings = self.meanings.index_select(0, rows).float()
        if self.training:
            meanings += self.noise.index_select(0, torch.randint(len(self.noise), rows.shape))
        return F.layer_norm(self.embed(meanings), (self.shapes.embedding_dim,))

    def filtered(self, batch: Batch) -> Tensor:
        """The convolution. Each distinct token is multiplied once, and the products are then gathered."""
        distinct, tokens = torch.unique(batch.tokens, return_inverse=True)
        # Row 0 stands for a dropped word, and for what lies beyond a sentence's ends.
        vectors = F.pad(self.table(distinct >> 3) + self.shapes(distinct & 7), (0, 0, 1, 0))
        tokens = (tokens + 1) * (torch.rand(len(tokens)) >= WORD_DROPOUT * self.training)
        before, after = neighbours(tokens[:, None], batch.sentence_of_token)
        taps = zip((before[:, 0], tokens, after[:, 0]), self.convolve.weight.chunk(3, 1), strict=True)
        products = ((vectors @ weights.T).index_select(0, rows) for rows, weights in taps)
        return F.relu(sum(products, self.convolve.bias))

    def forward(self, batch: Batch) -> Tensor:
        found, count = self.filtered(batch), len(batch.token_counts)
        peaks = F.embedding_bag(torch.arange(len(found)), found, batch.first_tokens, mode="max")
        sums = torch.zeros_like(peaks).index_add(0, batch.sentence_of_token, found)
        means = sums / batch.token_counts.clamp(min=1)[:, None]
        pooled = F.dropout(torch.cat([peaks, means], 1), 0.1, self.training)
        own = F.relu(self.summarise(pooled))
        channels = batch.channels[batch.text_of_sentence]
        context = [*neighbours(own, batch.text_of_sentence), surroundings(own, batch)]
        inputs = torch.cat([own, *context, batch.facts, F.one_hot(channels, len(CHANNELS))], 1)
        logits: Tensor = self.decide(F.relu(self.combine(inputs))).view(count, len(CHANNELS), 2)
        return logits[torch.arange(count), channels]


def neighbours(values: Tensor, owner: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's predecessor and successor; zero where that has another owner."""
    joined = (owner[1:] == owner[:-1])[:, None]
    return F.pad(values[:-1] * joined, (0, 0, 1, 0)), F.pad(values[1:] * joined, (0, 0, 0, 1))


def surroundings(values: Tensor, batch: Batch) -> Tensor:
    """The mean of the other sentences of the same text within the window."""
    index = torch.arange(len(values))
    first = batch.first_sentences[batch.text_of_sentence]
    start = torch.maximum(index - WINDOW, first)
    end = torch.minimum(index + WINDOW + 1, first + batch.sentence_counts[batch.text_of_sentence])
    totals = F.pad(values.cumsum(0), (0, 0, 1, 0))
    return (totals[end] - totals[start] - values) / (end - start - 1).clamp(min=1)[:, None]
