"""The two teacher models' vocabularies and embeddings, cached in `build/`."""

import hashlib
import json
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

BUILD = Path(__file__).parent / "build"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The scripts that are written without spaces, so that a word may start anywhere.
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI")
SPACED = ("LATIN", "CYRILLIC", "GREEK", "HANGUL", "ARABIC", "DEVANAGARI")


def embed(teacher: str, texts: Sequence[str]) -> Matrix:
    """Unit-length sentence embeddings."""
    cache = BUILD / (hashlib.sha256("\n".join([teacher, *texts]).encode()).hexdigest()[:16] + ".npy")
    if not cache.exists():
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(teacher, device="cpu")
        BUILD.mkdir(exist_ok=True)
        np.save(cache, model.encode(list(texts), batch_size=256, normalize_embeddings=True))
    return np.asarray(np.load(cache), dtype=np.float32)


def english_pieces() -> list[str]:
    """The English teacher's words and `##` suffixes, which it lists most frequent first."""
    vocabulary = tokenizer_vocabulary(ENGLISH)
    assert isinstance(vocabulary, dict)
    pieces = [p for p in vocabulary if p.isascii() and p.removeprefix("##").isalpha()]
    return sorted(pieces, key=lambda piece: (len(piece.removeprefix("##")) == 1, vocabulary[piece]))


def foreign_words(count: int) -> list[str]:
    """The multilingual teacher's most frequent words and word stems that English lacks."""
    english = set(english_pieces())
    words: dict[str, None] = {}
    vocabulary = tokenizer_vocabulary(MULTILINGUAL)
    assert isinstance(vocabulary, list)
    for piece, _ in sorted(vocabulary, key=lambda entry: -entry[1]):
        word = piece.removeprefix("▁").lower()
        if not word or word in english or any(unicodedata.category(c)[0] not in "LM" for c in word):
            continue
        script = unicodedata.name(word[0], "")
        starts_word = piece.startswith("▁") and script.startswith(SPACED) and len(word.encode()) >= 4
        if starts_word or script.startswith(UNSPACED):
            words[word] = None
    return list(words)[:count]


def tokenizer_vocabulary(teacher: str) -> dict[str, int] | list[tuple[str, float]]:
    tokenizer = json.loads(Path(hf_hub_download(teacher, "tokenizer.json")).read_text())
    vocabulary: dict[str, int] | list[tuple[str, float]] = tokenizer["model"]["vocab"]
    return vocabulary
