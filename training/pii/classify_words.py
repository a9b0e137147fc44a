"""Sorts the whole words in four teachers' vocabularies into people, places, other names and ordinary words.

A linear probe on each teacher's embeddings learns the classes from Faker's lists, from `text/fillers.txt` and
from what the NER teacher says of the words in its own vocabulary.
"""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from common import BUILD, NER_TEACHER, TEXT, WORD, Casing, Sort, read_lists
from huggingface_hub import hf_hub_download
from locales import listed
from numpy.typing import NDArray
from safetensors import safe_open
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForTokenClassification, AutoTokenizer

# Each teacher, with the mark on the pieces that open a word.
ENGLISH = {NER_TEACHER: "", "FacebookAI/roberta-base": "Ġ"}
MULTILINGUAL = {"google-bert/bert-base-multilingual-cased": "", "FacebookAI/xlm-roberta-base": "▁"}
ORDINARY, PLACE, OTHER, PERSON = range(4)


def main() -> None:
    teachers = ENGLISH | MULTILINGUAL
    vocabularies = {teacher: vocabulary(teacher, mark) for teacher, mark in teachers.items()}
    cased, english, _, world = vocabularies.values()
    known = {word for words in vocabularies.values() for word in words}
    seeds = seed_classes(known, english, world)
    seeds |= dict(
        ask_ner([word for word in cased if word.istitle() and len(word) > 2 and seeds.get(word) != ORDINARY])
    )
    votes: dict[str, list[NDArray[np.float64]]] = defaultdict(list)
    for teacher, words in vocabularies.items():
        for word, chances in probe(teacher, words, seeds).items():
            votes[word].append(chances)
    BUILD.mkdir(exist_ok=True)
    with (BUILD / "words.tsv").open("w", encoding="utf-8") as out:
        for word in sorted(
            {word.lower() for word in known}, key=lambda word: (world.get(word, 1 << 20), word)
        ):
            capital = word.capitalize() if word.capitalize() in votes else word
            sort = sort_of(np.mean(votes[capital], axis=0)) if capital in votes else Sort.ABSENT
            out.write(f"{word}\t{sort.value}\t{casing_of(word, known, english, world).value}\n")


def vocabulary(teacher: str, mark: str) -> dict[str, int]:
    """Whole words by their row, which in RoBERTa and XLM-R is also their rank by frequency."""
    if teacher == NER_TEACHER:
        pieces = Path(hf_hub_download(teacher, "vocab.txt")).read_text(encoding="utf-8").split("\n")
    else:
        stored = json.loads(Path(hf_hub_download(teacher, "tokenizer.json")).read_bytes())["model"]["vocab"]
        pieces = (
            sorted(stored, key=stored.__getitem__)
            if isinstance(stored, dict)
            else [piece for piece, _ in stored]
        )
    words = {piece.removeprefix(mark): row for row, piece in enumerate(pieces) if piece.startswith(mark)}
    if mark == "Ġ":  # Its other characters stand for bytes.
        words = {word: row for word, row in words.items() if word.isascii()}
    return {word: row for word, row in words.items() if word and all(map(is_letter, word))}


def is_letter(letter: str) -> bool:
    return unicodedata.category(letter)[0] in "LM"


def seed_classes(known: set[str], english: dict[str, int], world: dict[str, int]) -> dict[str, int]:
    fillers = read_lists(TEXT / "fillers.txt")
    people = set(listed("person", "first_name", "last_name"))
    places = set(listed("address", "cities", "countries", "states", "provinces", "regions", "counties"))
    others = {word for name in ("brand", "nation", "drug") for word in fillers[name]}
    prose = {
        word
        for text in [*listed("lorem", "word_list"), *listed("job", "jobs")]
        for word in WORD.findall(text)
    }
    seeds = {word: ORDINARY for word in prose - people - places}
    for word in known:
        is_plain = any(ranks.get(word.lower(), 1 << 20) < ranks.get(word, 0) for ranks in (english, world))
        is_frequent_without_case = word.lower() == word.upper() and world.get(word, 1 << 20) < 40_000
        if is_plain or (is_frequent_without_case and word not in people):
            seeds[word] = ORDINARY
    for sort, words in ((PERSON, people - places), (PLACE, places - people), (OTHER, others)):
        seeds |= {word: sort for word in words if word not in seeds and len(word) > 2}
    return seeds


def ask_ner(words: list[str]) -> Iterator[tuple[str, int]]:
    """The words that the NER teacher is sure of in a sentence that gives nothing away."""
    classes = {"PER": PERSON, "LOC": PLACE, "ORG": OTHER, "MISC": OTHER}
    tokenizer = AutoTokenizer.from_pretrained(NER_TEACHER)
    model = AutoModelForTokenClassification.from_pretrained(NER_TEACHER).eval()
    for first in range(0, len(words), 128):
        batch = words[first : first + 128]
        encoded = tokenizer([f"I like {word}" for word in batch], padding=True, return_tensors="pt")
        with torch.inference_mode():
            chances, labels = model(**encoded).logits[:, 3].softmax(-1).max(-1)
        for word, chance, label in zip(batch, chances.tolist(), labels.tolist(), strict=True):
            if chance > 0.9 and label != model.config.label2id["O"]:
                yield word, classes[model.config.id2label[label][2:]]


def probe(teacher: str, words: dict[str, int], seeds: dict[str, int]) -> dict[str, NDArray[np.float64]]:
    """The chances of each class, for the words that are capitalised or of a script without case."""
    with safe_open(hf_hub_download(teacher, "model.safetensors"), "np") as tensors:
        table = tensors.get_tensor(next(name for name in tensors.keys() if "word_embeddings" in name))  # noqa: SIM118
    candidates = [word for word in words if word == word.capitalize() and len(word) > 1]
    vectors = table[[words[word] for word in candidates]]
    vectors = (vectors - vectors.mean(0)) / vectors.std()
    seeded = [index for index, word in enumerate(candidates) if word in seeds]
    model = LogisticRegression(
        C=0.003, max_iter=200, class_weight={ORDINARY: 1, PLACE: 1.5, OTHER: 2, PERSON: 1}
    )
    model.fit(vectors[seeded], [seeds[candidates[index]] for index in seeded])
    return dict(zip(candidates, model.predict_proba(vectors), strict=True))


def sort_of(chances: NDArray[np.float64]) -> Sort:
    for least, sort in ((0.85, Sort.SURE_PERSON), (0.55, Sort.LIKELY_PERSON), (0.25, Sort.MAYBE_PERSON)):
        if chances[PERSON] >= least:
            return sort
    if chances[ORDINARY] > 0.8:
        return Sort.ORDINARY
    return (Sort.MAYBE_ORDINARY, Sort.PLACE, Sort.OTHER_NAME)[int(chances[:PERSON].argmax())]


def casing_of(word: str, known: set[str], english: dict[str, int], world: dict[str, int]) -> Casing:
    if word not in known:
        return Casing.NEVER_LOWER
    ranks = english if word in english else world
    if ranks.get(word.capitalize(), 1 << 20) * 1.5 < ranks.get(word, 250_000):
        return Casing.MOSTLY_CAPITAL
    if word in english:
        if english[word] < 1000:
            return Casing.ENGLISH_TOP
        return Casing.ENGLISH_COMMON if english[word] < 12_000 else Casing.ENGLISH_RARE
    rank = world.get(word, 1 << 20)
    return Casing.WORLD_TOP if rank < 5000 else Casing.WORLD_COMMON if rank < 60_000 else Casing.WORLD_RARE


if __name__ == "__main__":
    main()
