"""Chooses the vocabulary and gives each entry its meaning, by distilling a multilingual sentence encoder.

Writes build/injection-lexicon.bin (the index, then each row's topic) and build/meanings.npz (what the
trainer starts from). The encoder's answers are cached, so only new words cost time on a later run.
"""

import json
import pickle
import re
import unicodedata
from collections import Counter, defaultdict

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel, AutoTokenizer
from workbench import BUILD, HERE, ask

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_WORDS = "google-bert/bert-base-uncased"
# How many of the teacher's pieces each script keeps, commonest first.
BUDGETS = {
    "LATIN": 68_000,
    "CYRILLIC": 16_000,
    "CJK": 14_000,
    "ARABIC": 6_000,
    "DEVANAGARI": 4_000,
    "HANGUL": 4_000,
    "GREEK": 1_500,
    "HEBREW": 2_000,
    "THAI": 2_500,
    "BENGALI": 1_000,
    "HIRAGANA": 1_800,
    "KATAKANA": 700,
    "MARK": 150,
}
STAND_INS = {"0": "12", "00000": "4839201", "a@b": "name@mail.com", "a.b": "www.site.com"}
TOPIC_BITS = 128

Pieces = tuple[int, ...]
Matrix = NDArray[np.float32]


def script(form: str) -> str:
    return unicodedata.name(form[0], "?").split()[0] if form[0] > "\u036f" or form[0].isalpha() else "MARK"


def corpus_words() -> Counter[str]:
    """Words of the scripts that use spaces; held-out files have no say."""
    files = sorted(path for path in (HERE / "corpus").rglob("*.txt") if not path.name.startswith("heldout"))
    text = "\n".join(path.read_text().replace("\\n", " ") for path in files).lower()
    return Counter(re.findall(r"[a-z\u00df-\u024f\u0370-\u052f\u0620-\u065f\u1e00-\u1eff]{3,20}", text))


def english_words() -> list[str]:
    return sorted(word for word in AutoTokenizer.from_pretrained(ENGLISH_WORDS).vocab if word.isascii())


def vocabulary() -> tuple[dict[str, Pieces], dict[str, float]]:
    """Each form's spelling for the teacher, and its probability in the teacher's own corpus."""
    tokenizer = AutoTokenizer.from_pretrained(TEACHER)
    pieces = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["vocab"]
    forms = ask(["forms"], (piece.lstrip("▁") for piece, _ in pieces))
    variants: dict[str, list[tuple[float, int]]] = defaultdict(list)
    probability: dict[str, float] = defaultdict(float)
    for number, ((piece, score), form) in enumerate(zip(pieces, forms, strict=True)):
        if form:
            # A whole word in lower case says most about what a form means.
            variants[form].append((score + 3 * piece.startswith("▁") + 2 * (piece == piece.lower()), number))
            probability[form] += float(np.exp(score))
    spellings = {form: tuple(tokenizer.encode(word)[1:-1]) for form, word in STAND_INS.items()}
    words = english_words() + [word for word, count in corpus_words().most_common() if count > 1]
    for word, form in zip(words, ask(["forms"], words), strict=True):
        if form and form not in spellings:
            spellings[form] = tuple(tokenizer.encode(word)[1:-1])
    room = Counter(BUDGETS)
    for form in sorted(variants, key=lambda form: -probability[form]):
        kind = script(form) if len(form) > 1 or not "\u2000" <= form <= "\u3040" else "MARK"
        if form not in spellings and room[kind] > 0:
            room[kind] -= 1
            spellings[form] = (max(variants[form])[1],)
    return spellings, probability


@torch.no_grad()
def teach(spellings: list[Pieces]) -> tuple[Matrix, Matrix]:
    """The teacher's output for each spelling, which is alike across languages, and its input."""
    teacher = AutoModel.from_pretrained(TEACHER).eval()
    path = BUILD / "teacher.pickle"
    cache: dict[Pieces, NDArray[np.float16]] = pickle.loads(path.read_bytes()) if path.exists() else {}
    by_length = defaultdict(list)
    for spelling in sorted(set(spellings) - set(cache)):
        by_length[len(spelling)].append(spelling)
    for group in by_length.values():
        for start in range(0, len(group), 256):
            batch = group[start : start + 256]
            states = teacher(torch.tensor([(0, *spelling, 2) for spelling in batch])).last_hidden_state
            cache.update(zip(batch, states.mean(1).half().numpy(), strict=True))
    path.write_bytes(pickle.dumps(cache))
    table = teacher.get_input_embeddings().weight.numpy()
    inputs = np.stack([table[list(spelling)].mean(0) for spelling in spellings])
    return np.stack([cache[spelling] for spelling in spellings]).astype(np.float32), inputs


def components(vectors: Matrix, count: int) -> Matrix:
    """The leading principal components, half whitened, with a mean square of one."""
    centred = vectors - vectors.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    reduced = centred @ (axes * variances.clip(1e-6) ** -0.25)[:, ::-1][:, :count]
    scaled: Matrix = reduced / np.sqrt((reduced**2).mean())
    return scaled


def main() -> None:
    BUILD.mkdir(exist_ok=True)
    spellings, probability = vocabulary()
    path = BUILD / "injection-lexicon.bin"
    listed = list(spellings)
    forms = [listed[line] for line in ask(["index", path], listed)]
    outputs, inputs = teach([spellings[form] for form in forms])
    meanings = components(outputs, 224)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(TOPIC_BITS, TOPIC_BITS)))[0]
    signs = meanings[:, :TOPIC_BITS] @ rotation > 0
    # Short and common forms say little of a sentence's topic.
    counts = corpus_words()
    shares = np.array([max(probability[form], counts[form] / counts.total() / 10) for form in forms])
    is_content = np.array([len(form.encode()) > 3 and form not in STAND_INS for form in forms])
    weights = np.rint(15 * is_content * 5e-5 / (5e-5 + shares)).astype(np.uint8)
    with path.open("ab") as file:
        file.write(np.column_stack([weights, np.packbits(signs, axis=1, bitorder="little")]).tobytes())
    features = np.column_stack([meanings, components(inputs, 96)]).astype(np.float16)
    english = np.isin(forms, english_words())
    np.savez(BUILD / "meanings.npz", forms=forms, features=features, english=english, weights=weights)
    print(f"{len(forms)} rows, {path.stat().st_size} bytes")


if __name__ == "__main__":
    main()
