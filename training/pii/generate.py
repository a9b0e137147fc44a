"""Writes the tagger's training text: filled templates, records, code and teacher-labelled prose."""

import argparse
import json
import random
import re
from collections.abc import Callable, Iterator

from common import BUILD, ROOT, TEXT, Row, read_list, read_rows, write_rows
from faker import Faker
from values import CLOSE, MARKED, OPEN, Values, chance, mark, parse

RECORD_FIELDS = [
    ("name_key", "{name}", 5),
    ("name_key", "{first}", 0.5),
    ("first_key", "{first}", 1.5),
    ("last_key", "{last}", 1.5),
    ("address_key", "{address}", 2),
    ("street_key", "{street_line}", 1),
    ("thing_key", "{{Thing}|{Thing}|{product}|{Salad}|{word}|{term}}", 5),
    ("org_key", "{org}", 2),
    ("place_key", "{city}", 2),
    ("other_field", "", 10),
]
CAPITALISED = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{3,}(?: [A-Z][a-z]+)*(?=[ ,.][^\x01]|'s)")
PREPOSITION = re.compile(r" (at|to|from|for|with|by|and|of|is|that) ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=600_000)
    count = parser.parse_args().rows
    random.seed(1)
    Faker.seed(1)
    generator = Generator(list(read_rows(BUILD / "prose.jsonl")))
    write_rows(BUILD / "corpus.jsonl", (parse(generator.document()) for _ in range(count)))


class Generator:
    def __init__(self, prose: list[Row]) -> None:
        self.passages = sorted({passage for row in prose for passage in passages(row)})
        self.named = [passage for passage in self.passages if OPEN["name"] in passage]
        self.sentences = [passage for passage in self.passages if not re.search("[\x01-\x04{}]", passage)]
        self.values = Values(
            [word for text in self.sentences for word in text.split() if word.isalpha() and word.islower()]
        )
        # A line of `english.txt` holds many phrasings, and one of `passages.txt` only one.
        self.english = read_list(TEXT / "english.txt") * 2 + read_list(TEXT / "passages.txt")
        files = [*ROOT.glob("crates/*/src/**/*.rs"), *ROOT.glob("training/**/*.py")]
        lines = (line for path in sorted(files) if "pii" not in path.parts for line in read_list(path))
        # Names in code are nearly all in its strings.
        self.source = [line for line in lines if not re.search(r'"[^"]*[A-Z]', line)]
        self.foreign: list[tuple[list[str], str]] = []
        for line in read_list(TEXT / "other_languages.txt"):
            if line.startswith("@"):
                locales = line[1:].split()
                self.foreign += [(locales, template) for template in self.values.fillers["any_language"]]
            else:
                self.foreign.append((locales, line))

    def document(self) -> str:
        self.values.locale = ""
        if chance(0.23):
            locales, template = random.choice(self.foreign)
            self.values.locale = random.choice(locales)
            alike = [other for others, other in self.foreign if others is locales] + ["{Salad} {salad}."] * 2
            parts = [
                self.values.fill(one) for one in [template, *random.choices(alike, k=random.randrange(2))]
            ]
        else:
            makers = [
                self.sentence,
                self.record,
                self.table,
                self.prose,
                self.renamed,
                self.planted,
                self.code,
            ]
            parts = [
                make()
                for make in random.choices(makers, [53, 8, 2, 14, 7, 6, 10], k=random.choice([1, 1, 2, 3]))
            ]
        random.shuffle(parts)
        text = parts[0]
        for part in parts[1:]:
            text += (
                random.choice(
                    [" ", " ", " ", "\n", "\n\n"] if text.endswith(tuple(".?!。")) else ["\n", "\n\n"]
                )
                + part
            )
        return self.restyled(text)

    def sentence(self) -> str:
        text = self.values.fill(random.choice(self.english))
        if chance(0.4):
            # Other words around a value keep the tagger from leaning on the few phrasings that it sees.
            text = outside_values(text, lambda piece: re.sub(r"\b[a-z]{3,}\b", self.sometimes_another, piece))
        return (
            text.removesuffix(".") + " " + self.values.salad() + "."
            if text.endswith(".") and chance(0.15)
            else text
        )

    def sometimes_another(self, match: re.Match[str]) -> str:
        return self.values.word() if chance(0.35) else match[0]

    def sometimes_jargon(self, match: re.Match[str]) -> str:
        if not chance(0.25):
            return match[0]
        return self.values.fill(
            "{JARGON}" if match[0].isupper() else "{Type}" if match[0].istitle() else "{jargon}"
        )

    def prose(self) -> str:
        return self.with_other_things(random.choice(self.passages))

    def with_other_things(self, text: str) -> str:
        """Swaps some of the capitalised words that are no one's name for other such words."""

        def another(match: re.Match[str]) -> str:
            return self.values.fill("{{org}|{place}|{product}}") if chance(0.3) else match[0]

        return outside_values(text, lambda piece: CAPITALISED.sub(another, piece))

    def code(self) -> str:
        """Some lines of this project, or words and numbers between the punctuation of source code."""
        if chance(0.5):
            start = random.randrange(len(self.source))
            text = "\n".join(self.source[start : start + 4])
            return re.sub(r"\b[A-Za-z]{3,}\b", self.sometimes_jargon, text)
        fill = self.values.fill
        tokens = [random.choice(self.values.fillers["code_token"]) for _ in range(random.randint(1, 4))]
        gaps = [
            random.choice(self.values.fillers["code_gap"]).replace("␣", " ")
            for _ in range(random.randint(1, 5))
        ]
        return "".join(
            fill(random.choice(tokens) + random.choice(gaps)) for _ in range(random.randint(4, 16))
        )

    def renamed(self) -> str:
        """A real passage, about someone else."""

        def another(match: re.Match[str]) -> str:
            return (
                self.values.fill("{name}" if " " in match[2] else "{anyone}")
                if match[1] == OPEN["name"]
                else match[0]
            )

        return MARKED.sub(another, self.with_other_things(random.choice(self.named)))

    def planted(self) -> str:
        """A real passage, with a value put in after a preposition."""
        text = random.choice(self.sentences)
        places = list(PREPOSITION.finditer(text))
        if not places:
            return text
        at = random.choice(places).end()
        value = self.values.fill("{{name}|{name}|{name}|{first}|{address}|{address}|{org}|{place}|{product}}")
        return text[:at] + value + random.choice([" ", ", ", " and ", " on ", " in ", " to "]) + text[at:]

    def fields(self, count: int) -> list[tuple[str, str]]:
        """Keys, with the templates of their values."""
        fields = []
        for keys, template, _ in random.choices(
            RECORD_FIELDS, [weight for *_, weight in RECORD_FIELDS], k=count
        ):
            key = random.choice(self.values.fillers[keys])
            key, template = (key, template) if template else key.split("=", 1)
            fields.append((self.values.word() if chance(0.08) else key, template))
        return fields

    def record(self) -> str:
        fields = [
            (key, self.values.fill(template))
            for key, template in self.fields(random.choice([1, 1, 3, 4, 5, 7]))
        ]
        if chance(0.45):
            case = random.choice([str.title, str.capitalize, str.capitalize, str.upper, str.lower])
            form = random.choice(
                ["{}: {}"] * 5
                + ["- {}: {}", "**{}:** {}", "- **{}**: {}", "{}\t{}", "{} - {}", "| {} | {} |", "{}:\n{}"]
            )
            joint = random.choice(["\n", "\n", "\n", "\n\n", ", ", "; ", " ", " | "])
            return joint.join(form.format(case(key), value) for key, value in fields)
        style = random.choice([snake_case, snake_case, camel_case])
        if chance(0.65):
            written = json.dumps(
                {style(key): value for key, value in fields},
                ensure_ascii=False,
                indent=random.choice([None, None, 2]),
            )
            written = re.sub(r"\\u000([1-4])", lambda match: chr(int(match[1])), written)
            return random.choice(
                [
                    written,
                    written,
                    written.replace('"', "'"),
                    written.replace('": ', '":').replace(', "', ',"'),
                ]
            )
        form, joint = random.choice(
            [
                ("{0}: {1}", "\n  "),
                ('{0}="{1}"', " "),
                ("{0}={1}", ", "),
                ("<{0}>{1}</{0}>", "\n"),
                ("{0} = '{1}'", "\n"),
            ]
        )
        return joint.join(form.format(style(key), value) for key, value in fields)

    def table(self) -> str:
        fields = self.fields(random.randint(2, 6))
        delimiter = random.choice([",", ",", ",", ";", "\t", " | ", '","', "', '"])
        rows = [[snake_case(key) for key, _ in fields]]
        rows += [[self.values.fill(template).replace("\n", ", ") for _, template in fields] for _ in range(3)]
        return "\n".join(
            delimiter.join(f'"{cell}"' if delimiter in cell else cell for cell in row) for row in rows
        )

    def restyled(self, text: str) -> str:
        if chance(0.07):
            return text.lower()
        if chance(0.012):
            return text.upper()
        if chance(0.03):
            return MARKED.sub(lambda match: match[0].upper(), text)
        if chance(0.03):
            return '{"' + random.choice(["text", "body", "content", "note"]) + '": "' + text + '"}'
        return text


def outside_values(text: str, change: Callable[[str], str]) -> str:
    pieces = re.split("([\x01-\x03][^\x04]*\x04)", text)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def passages(row: Row) -> Iterator[str]:
    """A labelled text in marked pieces of a sentence or a few lines."""
    text = row.text
    if re.search("[\x01-\x04]", text):
        return
    for start, end, kind in reversed(row.spans):
        text = text[:start] + mark(kind, text[start:end]) + text[end:]
    passage = ""
    for piece in re.split(r"(?<=[a-z]{3}[.?!] )|(?<=\n)|(?<=\}, )", text):
        passage += piece
        if len(passage) > 70 and sum(map(passage.count, OPEN.values())) == passage.count(CLOSE):
            if len(passage) < 500:
                yield passage.strip()
            passage = ""
    if passage.strip():
        yield passage.strip()


def snake_case(key: str) -> str:
    return key.lower().replace(" ", "_")


def camel_case(key: str) -> str:
    return key[0].lower() + key.title().replace(" ", "")[1:]


if __name__ == "__main__":
    main()
