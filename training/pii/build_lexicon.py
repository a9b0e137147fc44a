"""Writes the tagger's lexicon. A word's code holds, from the lowest bit:

3 bits its `Sort`, 3 bits its `Casing`, whether Faker lists it as a given name, a surname and a place, and
whether it is frequent enough in the training text to get an embedding of its own.
"""

import re
from collections import Counter, defaultdict

from common import BUILD, WEIGHTS, read_rows, read_words, run_tool
from locales import listed

GIVEN, SURNAME, PLACE, FREQUENT = 1 << 6, 1 << 7, 1 << 8, 1 << 9
FREQUENT_WORDS = 9000
# The tagger reads these scripts a character at a time.
UNSPACED = re.compile("[\u0e01-\u0e4e\u3041-\u30fa\u3400-\u9fff\uac00-\ud7a3]")


def main() -> None:
    codes: dict[str, int] = defaultdict(int)
    counts: Counter[str] = Counter()
    for text, spans in read_rows(BUILD / "corpus.jsonl"):
        counts.update(UNSPACED.findall(text))
        for start, end, kind in reversed(spans):
            if kind == "name":
                text = text[:start] + text[end:]
        counts.update(re.findall(r"(?:[^\W\d_]|[\u0900-\u0963])+", UNSPACED.sub(" ", text.lower())))
    for word, _ in counts.most_common(FREQUENT_WORDS):
        codes[word] = FREQUENT
    for word, (sort, casing) in read_words().items():
        codes[word] |= sort | casing << 3
    lists = {
        GIVEN: listed("person", "first_name", "first_romanized", "middle_name"),
        SURNAME: listed("person", "last_name", "last_romanized", "male_last", "unisex_last"),
        PLACE: listed("address", "cities", "city_names", "countries", "states", "provinces", "regions"),
    }
    for bit, entries in lists.items():
        for entry in entries:
            words = (
                list(entry) if UNSPACED.match(entry) and len(entry) < 3 else re.split("[ -]", entry.lower())
            )
            for word in words if bit != PLACE or len(words) == 1 else []:
                codes[word] |= bit
    whole = (
        word for word in codes if codes[word] and (len(word) == 1 or (word and not UNSPACED.search(word)))
    )
    (WEIGHTS / "pii_lexicon.bin").write_bytes(run_tool(["pack"], (f"{word} {codes[word]}" for word in whole)))


if __name__ == "__main__":
    main()
