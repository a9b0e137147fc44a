"""Trains the ranker and reports its figures: `python training/select/train.py [DATA]`."""

import json
import subprocess
import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch
from catalogs import HERE, Case, benchmark_cases, written_cases
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

ROOT = HERE.parents[1]
EXTRACT = ["cargo", "run", "--quiet", "-p", "toolbooth-detect", "--example", "select_features"]
FOLDS = 5
HIDDEN = 16
STEPS = 150
DECAY = 0.01
# Added to the log-odds that a tool fits, since the choice is only advice and a miss costs more than a poor
# guess. A larger catalog is likelier to cover a request, which the made-up mix of cases cannot teach.
LEANING = 0.25
LEANING_BY_SIZE = 0.5
# A greeting leaves little unexplained, so a tool must also match some word of the request this well.
LEAST_EVIDENCE = 0.11
# How much a variant counts in learning whether anything fits; 1 unless listed.
WEIGHTS = {
    "only siblings": 0.5,
    "only siblings, bare": 0.2,
    "out of scope": 2.0,
    "bfcl simple_python": 0.5,
    "bfcl irrelevance": 1.25,
}


@dataclass
class Batch:
    cases: list[Case]
    features: Tensor  # case, tool, feature; padded with zeros
    present: Tensor

    def where(self, keep: list[bool]) -> "Batch":
        cases = [case for case, kept in zip(self.cases, keep, strict=True) if kept]
        return Batch(cases, self.features[torch.tensor(keep)], self.present[torch.tensor(keep)])


@dataclass
class Ranker:
    hidden: Tensor  # feature and then the bias, unit
    output: Tensor  # unit, (order, fit)

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each tool's place in the order, and the log-odds that the catalog fits, read at the first tool."""
        scores = torch.zeros(*batch.present.shape, 2)
        inputs = batch.features[batch.present] @ self.hidden[:-1] + self.hidden[-1]
        scores[batch.present] = inputs.relu() @ self.output
        order = scores[..., 0].masked_fill(~batch.present, -1e9)
        return order, scores[..., 1].gather(1, order.argmax(1, keepdim=True))[:, 0]

    def choose(self, batch: Batch) -> list[int | None]:
        order, fit = self(batch)
        return [int(best) if odds >= 0 else None for best, odds in zip(order.argmax(1), fit, strict=True)]


def main() -> None:
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    batch = extract(written_cases(HERE / "catalogs") + benchmark_cases(data))

    folds = [zlib.crc32(case.group.encode()) % FOLDS for case in batch.cases]
    answers = []
    for fold in range(FOLDS):
        left_out = batch.where([own == fold for own in folds])
        ranker = train(batch.where([own != fold for own in folds]))
        answers += list(zip(left_out.cases, ranker.choose(left_out), strict=True))
    report("whole catalogs and tools left out", answers)

    is_benchmark = [case.variant.startswith("bfcl") for case in batch.cases]
    benchmark, written = batch.where(is_benchmark), batch.where([not flag for flag in is_benchmark])
    report(
        "the benchmark left out", list(zip(benchmark.cases, train(written).choose(benchmark), strict=True))
    )

    ranker = train(batch)
    for folder in ("validation", "held_out"):
        unseen = extract(written_cases(HERE / folder))
        report(folder, list(zip(unseen.cases, ranker.choose(unseen), strict=True)))
    units = torch.cat([ranker.hidden.T, ranker.output], dim=1)
    (ROOT / "crates/detect/weights/select_ranker.bin").write_bytes(units.numpy().astype("<f4").tobytes())


def extract(cases: list[Case]) -> Batch:
    rows = "".join(json.dumps({"request": case.request, "tools": case.tools}) + "\n" for case in cases)
    printed = subprocess.run(EXTRACT, input=rows, cwd=ROOT, text=True, stdout=subprocess.PIPE, check=True)
    tools = [torch.tensor(json.loads(line)) for line in printed.stdout.splitlines()]
    features = torch.nn.utils.rnn.pad_sequence(tools, batch_first=True)
    return Batch(cases, features, torch.arange(features.shape[1]) < torch.tensor([[len(t)] for t in tools]))


def train(batch: Batch) -> Ranker:
    torch.manual_seed(1)
    mean, spread = batch.features[batch.present].mean(0), batch.features[batch.present].std(0) + 1e-3
    spread[-1] = torch.inf  # Hides the last feature, the logarithm of the catalog's size.
    standard = Batch(batch.cases, (batch.features - mean) / spread, batch.present)
    expected = torch.tensor([-1 if case.expected is None else case.expected for case in batch.cases])
    weight = torch.tensor([WEIGHTS.get(case.variant, 1.0) for case in batch.cases])
    fits = expected >= 0
    hidden = (0.1 * torch.randn(len(mean) + 1, HIDDEN)).requires_grad_()
    output = (0.1 * torch.randn(HIDDEN, 2)).requires_grad_()
    optimizer = torch.optim.Adam([hidden, output], lr=0.02)
    for _ in range(STEPS):
        order, fit = Ranker(hidden, output)(standard)
        loss = cross_entropy(order[fits], expected[fits]) + binary_cross_entropy_with_logits(
            fit, fits.float(), weight
        )
        optimizer.zero_grad()
        torch.autograd.backward(loss + DECAY * (hidden[:-1].square().sum() + output.square().sum()))
        optimizer.step()

    # The standardisation goes into the weights, and each of the two rules into a unit of its own.
    scaled = hidden.detach()[:-1] / spread[:, None]
    folded = torch.cat([scaled, (hidden.detach()[-1] - mean @ scaled)[None]])
    rules = torch.zeros(len(folded), 2)
    rules[-3:, 0] = torch.tensor([0.0, LEANING_BY_SIZE, LEANING])
    rules[-3:, 1] = torch.tensor([-1.0, 0.0, LEAST_EVIDENCE])
    effects = torch.tensor([[0.0, 1.0], [0.0, -30.0]])
    return Ranker(torch.cat([folded, rules], dim=1), torch.cat([output.detach(), effects]))


def report(title: str, answers: list[tuple[Case, int | None]]) -> None:
    groups = defaultdict(list)
    for case, answer in answers:
        aim = "abstains" if case.expected is None else "right tool"
        groups[aim, case.variant].append((case, answer))
        if not case.request.isascii() and not case.variant.startswith("bfcl"):
            groups[aim, "(not in English)"].append((case, answer))
    print(title)
    for (aim, variant), group in sorted(groups.items(), reverse=True):
        right = sum(answer == case.expected for case, answer in group) / len(group)
        wrong = sum(answer not in (None, case.expected) for case, answer in group) / len(group)
        print(f"  {aim:<11}{variant:<21}{right:6.1%} of {len(group):<5} wrong tool {wrong:5.1%}")


if __name__ == "__main__":
    main()
