"""Has a teacher model mark the person names in public text, which shows the tagger what real text is like."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import torch
from common import BUILD, DEFAULT_DATA, NER_TEACHER, WORD, Row, Span, read_shared, write_rows
from faker.providers.person.en_US import Provider as American
from transformers import AutoModelForTokenClassification, AutoTokenizer

# `self_instruct` and `tau_bench_text` are left out, to count false alarms on.
SOURCES = [
    "bfcl_text",
    "deepset",
    "injecagent",
    "piarena_fragments",
    "tasktracker_fragments",
    "tau2_documents",
]
PASSAGE = re.compile(r"(?:[^\n\"'{}\[\]\\.!?]|\\(?!n)|(?<=\w)'(?=\w)|\.(?! [A-Z])|(?<=\b[A-Z].)\.)+[.!?]?")
# The teacher knows no addresses, so passages that may hold one teach nothing.
STREET = re.compile(
    r"\d+ (?:[\w.]+ ){1,4}(?:st|street|ave|avenue|r(?:oa)?d|blvd|boulevard|lane|ln|dr|drive|way|pkwy|parkway"
    r"|place|plaza|court|square|loop|terrace)\b|\bbox \d|stra(?:ß|ss)e\b|\b[A-Z]{2},? \d{5}\b",
    re.IGNORECASE,
)
SURE, DOUBTFUL = 0.9, 0.15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    folder = parser.parse_args().data
    rows = (row for source in SOURCES for row in read_shared(folder, source))
    # Other variants of InjecAgent repeat a few texts thousands of times.
    texts = sorted({row["text"] for row in rows if not re.match("injecagent/(d[hs]_|filled)", row["id"])})
    ordinary = {word for text in texts for word in WORD.findall(text) if word.islower()}
    ordinary -= {name.lower() for name in [*American.first_names, *American.last_names]}

    def may_name_someone(passage: str) -> bool:
        return any(word.istitle() and word.lower() not in ordinary for word in WORD.findall(passage))

    passages = {match[0] for text in texts for match in PASSAGE.finditer(text)}
    names = dict(
        teach(sorted(filter(may_name_someone, passages), key=lambda passage: (len(passage), passage)))
    )
    write_rows(BUILD / "prose.jsonl", (Row(text, list(spans_of(text, names))) for text in texts))


def spans_of(text: str, names: dict[str, list[Span]]) -> Iterator[Span]:
    for match in PASSAGE.finditer(text):
        if STREET.search(match[0]):
            yield Span(match.start(), match.end(), "unsure")
        else:
            for start, end, kind in names.get(match[0], []):
                yield Span(match.start() + start, match.start() + end, kind)


def teach(passages: list[str]) -> Iterator[tuple[str, list[Span]]]:
    tokenizer = AutoTokenizer.from_pretrained(NER_TEACHER)
    model = AutoModelForTokenClassification.from_pretrained(NER_TEACHER).eval()
    person = [index for index, label in model.config.id2label.items() if label.endswith("PER")]
    for first in range(0, len(passages), 32):
        batch = passages[first : first + 32]
        encoded = tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            chances = model(**encoded).logits.softmax(-1)[..., person].sum(-1).tolist()
        for index, passage in enumerate(batch):
            spans: list[Span] = []
            for word in WORD.finditer(passage):
                token = encoded.char_to_token(index, word.start())
                chance = DOUBTFUL if token is None else chances[index][token]
                if chance >= DOUBTFUL:
                    kind = "name" if chance > SURE and word[0][0].isupper() else "unsure"
                    joins = (
                        spans
                        and spans[-1].kind == kind
                        and passage[spans[-1].end : word.start()] in (" ", ". ", "-")
                    )
                    spans.append(Span(spans.pop().start if joins else word.start(), word.end(), kind))
            yield passage, spans


if __name__ == "__main__":
    main()
