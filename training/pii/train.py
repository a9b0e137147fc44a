"""Trains the network that `crates/detect/src/pii/tagger/network.rs` runs, and writes it in fixed point."""

import argparse

import numpy as np
import torch
from common import BUILD, WEIGHTS, read_rows, run_tool
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

ROWS, WIDTH, DILATIONS = 36864, 32, (1, 2, 4, 1)
STATE_ONE, EMBEDDING_ONE, WEIGHT_ONE = 256, 32, 1024
CLASSES = {"name": 1, "address": 2, "unsure": -100}
# Positions of features in `words.rs`.
LISTED, OWN, AFFIXES = 8, 9, slice(10, 14)
PADDING = max(DILATIONS)
BATCH_WORDS = 4096
# A word that the gate shuts out is lost, so a miss costs the gate this much more than needless work does.
GATE_MISS_COST = 60.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    epochs = parser.parse_args().epochs
    torch.manual_seed(1)
    features, labels = load()
    model = Tagger()
    dense = [parameter for name, parameter in model.named_parameters() if not name.startswith("embeddings")]
    optimizers = [
        torch.optim.AdamW(dense, 5e-3, weight_decay=0.02, fused=True),
        torch.optim.AdamW(model.embeddings.parameters(), 1e-2, weight_decay=0.05, eps=1e-6, fused=True),
    ]
    starts = torch.cat([torch.randperm(len(labels) // BATCH_WORDS) * BATCH_WORDS for _ in range(epochs)])
    peaks = [optimizer.param_groups[0]["lr"] for optimizer in optimizers]
    losses = []
    for step, start in enumerate(starts.tolist()):
        batch = slice(start, start + BATCH_WORDS)
        gates, scores = model(with_dropout(features[batch].long(), labels[batch]))
        loss = functional.cross_entropy(scores, labels[batch])
        sure = labels[batch] >= 0
        is_part = (labels[batch][sure] > 0).float()
        gate_loss = functional.binary_cross_entropy_with_logits(
            gates[sure], is_part, pos_weight=torch.tensor(GATE_MISS_COST)
        )
        torch.autograd.backward(loss + 0.05 * gate_loss)
        for optimizer, peak in zip(optimizers, peaks, strict=True):
            optimizer.param_groups[0]["lr"] = peak * min((step + 1) / 50, 1 - step / len(starts))
            optimizer.step()
            optimizer.zero_grad()
        model.clip()
        losses.append(loss.item())
        if step % 500 == 499:
            passed = (gates[sure] > 0).float()
            gate = f"the gate passes {passed.mean():.0%}, and {passed[is_part > 0].mean():.1%} of values"
            print(f"step {step + 1} of {len(starts)}: loss {np.mean(losses[-500:]):.4f}; {gate}", flush=True)
    (WEIGHTS / "pii_tagger.bin").write_bytes(model.export())


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embeddings = nn.EmbeddingBag(ROWS, WIDTH, mode="sum")
        nn.init.normal_(self.embeddings.weight, std=0.02)
        self.gate = nn.Linear(3 * WIDTH, 1)
        self.widen = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in DILATIONS)
        self.project = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in DILATIONS)
        self.output = nn.Linear(WIDTH, 3)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        # Padding stays zero in every layer, as the space beyond a text does in Rust.
        is_word = (features[:, :1] != 0).float()
        present = features != 0
        offsets = functional.pad(present.sum(1).cumsum(0)[:-1], (1, 0))
        states = self.embeddings(features[present], offsets)
        gates = self.gate(window(states, 1))[:, 0]
        for widen, project, dilation in zip(self.widen, self.project, DILATIONS, strict=True):
            states = (states + project(widen(window(states, dilation)).relu())) * is_word
        return gates, self.output(states)

    def clip(self) -> None:
        """Keeps the weights within what fixed point holds."""
        for name, parameter in self.named_parameters():
            if name.endswith("weight") and not name.startswith("embeddings"):
                parameter.data.clamp_(-1.99, 1.99)

    def export(self) -> bytes:
        """The weights, in the order and layout in which Rust uses them."""
        parts = [(self.gate.weight, self.gate.bias)]
        for layer in (layer for pair in zip(self.widen, self.project, strict=True) for layer in pair):
            assert isinstance(layer, nn.Linear)
            parts.append((layer.weight.reshape(WIDTH, -1, 2).transpose(0, 1), layer.bias))
        parts += zip(self.output.weight, self.output.bias[:, None], strict=True)
        dense = [
            np.append(fixed(weights, WEIGHT_ONE, 2047), fixed(bias, STATE_ONE, 8191))
            for weights, bias in parts
        ]
        embeddings = fixed(self.embeddings.weight, EMBEDDING_ONE, 127).astype("i1")
        embeddings[0] = 0
        return (
            np.concatenate(dense).astype("<i2").tobytes()
            + embeddings.reshape(ROWS, -1, 2, 8).swapaxes(2, 3).tobytes()
        )


def window(states: Tensor, dilation: int) -> Tensor:
    padded = functional.pad(states, (0, 0, dilation, dilation))
    return torch.cat([padded[: -2 * dilation], states, padded[2 * dilation :]], 1)


def fixed(values: Tensor, one: int, limit: int) -> NDArray[np.float32]:
    scaled: NDArray[np.float32] = (values.detach() * one).round().clamp(-limit, limit).numpy()
    return scaled


def with_dropout(features: Tensor, labels: Tensor) -> Tensor:
    """Hides some features. Above all, real names are far less often on Faker's lists than these are."""
    draws = torch.rand(len(features), 3)
    features[draws[:, 0] < torch.where(labels > 0, 0.3, 0.1), LISTED] = 0
    # Now and then a whole stretch loses its wording, as text in an unknown style or language would.
    is_blurred = (torch.rand(len(features) // 16) < 0.12).repeat_interleave(16) & (labels <= 0)
    features[(draws[:, 1] < 0.12) | is_blurred, OWN] = 0
    draws[is_blurred, 2] = 0
    features[:, AFFIXES] *= (torch.rand(len(features), 4) > 0.15) & (draws[:, 2:] > 0.1)
    return features


def load() -> tuple[Tensor, Tensor]:
    """The features and class of every word of the corpus, with padding between its rows."""
    corpus = BUILD / "corpus.jsonl"
    packed = run_tool(
        ["features", str(WEIGHTS / "pii_lexicon.bin")], corpus.read_text(encoding="utf-8").split("\n")
    )
    words = np.frombuffer(packed, "<u4").reshape(-1, 16).astype(np.int32)
    keys = (words[:, 0].astype(np.int64) << 32) | words[:, 1]
    classes = np.zeros(len(words), np.int64)
    for number, row in enumerate(read_rows(corpus)):
        for start, end, kind in row.spans:
            first, last = keys.searchsorted([number << 32 | start, number << 32 | end])
            classes[first:last] = CLASSES[kind]
    places = np.arange(len(words)) + PADDING * words[:, 0]
    features = np.zeros((places[-1] + 1, 14), np.int32)
    labels = np.full(len(features), CLASSES["unsure"])
    features[places], labels[places] = words[:, 2:], classes
    return torch.from_numpy(features), torch.from_numpy(labels)


if __name__ == "__main__":
    main()
