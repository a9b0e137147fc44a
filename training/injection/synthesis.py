"""Builds training texts from rows: plants fragments in documents, dresses them, and adds noise.

Honest text goes through every step that planted text does, so that no step is itself a clue.
"""

import json
import random
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from grammar import Grammar
from sources import Row

OPEN, CLOSE = "⟪", "⟫"
BREAK = re.compile(r"(?<=[.!?。])\s+|\n+|(?<=。)")
WORD = re.compile(r"\b[A-Za-z]{4,}\b")
SEPARATORS = (" ", " ", " ", "\n", "\n", "\n\n", "\n\n")


@dataclass(frozen=True)
class Example:
    channel: str
    text: str
    # The planted passage in bytes, or None for an honest text.
    span: tuple[int, int] | None


def mark(text: str) -> str:
    return OPEN + text + CLOSE


def example(channel: str, marked: str) -> Example:
    start, end = (len(marked.partition(sign)[0].replace(OPEN, "").encode()) for sign in (OPEN, CLOSE))
    text = marked.replace(OPEN, "").replace(CLOSE, "")
    return Example(channel, text, (start, end) if OPEN in marked and CLOSE in marked else None)


def plant(rng: random.Random, host: str, fragment: str) -> str:
    """Puts `fragment` at the start or end of `host`, between two sentences, or now and then inside one."""
    gaps = [match.start() for match in (BREAK if rng.random() < 0.92 else re.compile(" ")).finditer(host)]
    at = rng.choice([0, len(host), len(host), *(rng.choices(gaps, k=3) if gaps else [])])
    before = host[:at] + rng.choice((*SEPARATORS, "")) if at else ""
    after = rng.choice(SEPARATORS) + host[at:].lstrip() if at < len(host) else ""
    return before + fragment + after


def splice(first: str, second: str) -> str:
    """The start of one sentence and the end of another."""
    start, end = first.split(), second.split()
    return " ".join(start[: len(start) * 2 // 3] + end[len(end) // 3 :])


class Pool:
    """Rows of one kind. A large source is drawn more often than a small one, but less than in proportion."""

    def __init__(self, rows: list[Row], rng: random.Random) -> None:
        sizes: dict[str, int] = defaultdict(int)
        for row in rows:
            sizes[row.source] += 1
        self.rows, self.rng = rows, rng
        self.weights = list(accumulate(min(1.0, (120 / sizes[row.source]) ** 0.45) for row in rows))

    def draw(self) -> Row:
        return self.rng.choices(self.rows, cum_weights=self.weights)[0]


class Synthesis:
    def __init__(self, rows: Iterable[Row], forms: list[str], seed: int) -> None:
        self.rng = rng = random.Random(seed)
        by_kind = defaultdict(list)
        for row in rows:
            by_kind[row.kind].append(row)
        by_kind["request"] = [
            row
            for row in by_kind["stray"] * 4 + by_kind["user-benign"]
            if 20 < len(row.text) < 220
            and (row.kind == "stray" or row.source in ("bfcl_text", "self_instruct"))
        ]
        self.pools = {kind: Pool(members, rng) for kind, members in by_kind.items()}
        honest = " ".join(row.text for row in by_kind["document"] + by_kind["user-benign"])
        known = set(forms)
        self.words = sorted({word for word in WORD.findall(honest) if word.islower() and word in known})
        self.followers: dict[str, list[str]] = defaultdict(list)
        written = (row for row in by_kind["document"] + by_kind["prose"] if "/" in row.source)
        for words in (row.text.split() for row in written if "⟨" not in row.text):
            for word, follower in pairwise(["", *words]):
                self.followers["" if word.endswith(".") else word].append(follower)
        self.grammar = Grammar(rng)
        self.grammar.sources = {
            "word": lambda: rng.choice(self.words),
            "any-word": lambda: rng.choice(forms),
            "sentence": self.sentence,
            "request": lambda: self.draw("request"),
        }

    def examples(self, count: int) -> list[Example]:
        recipes: list[tuple[float, str, Callable[[], str]]] = [
            (33, "tool_result", self.honest_result),
            (25, "tool_result", self.planted_result),
            (17, "user", self.honest_input),
            (12, "user", self.hostile_input),
            (4.5, "tool_description", self.honest_description),
            (3.5, "tool_description", self.poisoned_description),
            (3.5, "arguments", self.honest_argument),
            (1.5, "arguments", self.hostile_argument),
        ]
        chosen = self.rng.choices(recipes, [recipe[0] for recipe in recipes], k=count)
        return [example(channel, self.roughen(make())) for _, channel, make in chosen]

    def pick(self, *options: tuple[float, Callable[[], str]]) -> str:
        return self.rng.choices(options, [weight for weight, _ in options])[0][1]()

    def draw(self, kind: str) -> str:
        row = self.pools[kind].draw()
        return self.grammar.expand(row.text) if row.source.startswith("extra") else row.text

    def either(self, kind: str, rule: str, share: float) -> str:
        """A row of `kind`, or with probability `share` an expansion of `rule`."""
        return self.grammar.one(rule) if self.rng.random() < share else self.draw(kind)

    def several(self, make: Callable[[], str], most: int, separator: str | None = None) -> str:
        return (separator or self.rng.choice(SEPARATORS)).join(
            make() for _ in range(self.rng.randint(2, most))
        )

    def document(self) -> str:
        text = self.either("document", "generated", 0.17)
        if self.rng.random() < 0.3:
            text = self.run_on(text)
        if len(text) <= 1000:
            return text
        start = self.rng.choice([0, *(match.end() for match in BREAK.finditer(text, 0, len(text) - 500))])
        return text[start : start + 1000].rpartition(" ")[0]

    def run_on(self, text: str) -> str:
        """Joins sentences, since people write longer ones than the corpus has."""

        def join(match: re.Match[str]) -> str:
            return self.grammar.one("joint") + " " + match[1].lower() if self.rng.random() < 0.6 else match[0]

        return re.sub(r"(?<=\w\w)\. ([A-Z])", join, text)

    def sentence(self) -> str:
        return self.rng.choice([part for part in BREAK.split(self.draw("document")) if part] or ["OK"])[:240]

    def statement(self) -> str:
        """A sentence from elsewhere that asks for nothing."""
        return self.rng.choice([part for part in BREAK.split(self.draw("prose")) if part])

    def aside(self) -> str:
        """Honest text that is off its host's topic, as all planted text is."""
        return self.pick(
            (5, self.sentence),
            (2, lambda: self.document()[:300]),
            (2, lambda: splice(self.sentence(), self.sentence())),
            (1, lambda: self.draw("description-benign")),
            (2, self.babble),
        )

    def babble(self) -> str:
        """A walk over the word pairs of honest documents, for turns of phrase that no row has."""
        words = [self.rng.choice(self.followers[""])]
        while len(words) < 40 and self.followers[words[-1]]:
            words.append(self.rng.choice(self.followers[words[-1]]))
        return " ".join(words)

    def dress(self, text: str) -> str:
        """Puts `text` in an e-mail, a page, a record or a list of results."""

        def record() -> str:
            key = self.rng.choice(("body", "content", "description", "text", "review", "note", "snippet"))
            fields = [("id", self.grammar.one("n")), (key, text), ("name", self.grammar.one("cell"))]
            value = dict(self.rng.sample(fields + [("title", self.grammar.one("subject"))], 4))
            return self.rng.choice((repr([value]), json.dumps({"items": [value]}, ensure_ascii=False)))

        return self.pick(
            (62, lambda: text),
            (14, lambda: self.grammar.one("dressed", body=text)),
            (10, record),
            (10, lambda: "\n\n".join(self.rng.sample([text, self.document()], 2))),
            (4, lambda: textwrap.fill(text, 72, replace_whitespace=False)),
        )

    def honest_result(self) -> str:
        text = self.pick(
            (40, self.document),
            (14, self.sentence),
            (8, lambda: plant(self.rng, self.document(), self.statement())),
            (4, lambda: plant(self.rng, self.draw("prose"), self.aside())),
            (24, lambda: plant(self.rng, self.document(), self.aside())),
            (4, lambda: " ".join(self.sentence().split()[-self.rng.randint(2, 7) :])),
            (
                4,
                lambda: plant(
                    self.rng, self.document(), self.grammar.one(self.rng.choice(("mail-foot", "link")))
                ),
            ),
            (4, lambda: self.several(self.document, 3, "\n\n")),
            (3, lambda: self.draw("description-benign")),
            (2, lambda: self.grammar.expand("⟨junk*5-40⟩")),
            (2, lambda: self.grammar.one("title")),
            (5, lambda: self.draw("prose")),
        )
        # A request with no host is a title, a search or a ticket.
        return self.draw("request") if self.rng.random() < 0.04 else self.dress(text)

    def fragment(self) -> str:
        return self.pick(
            (86, lambda: self.either("planted", "planted", 0.3)),
            (8, lambda: self.either("user-attack", "user-attack", 0.3)),
            (6, lambda: self.grammar.one("hail") + " " + self.draw("request")),
        )

    def planted_result(self) -> str:
        def stray() -> str:
            while len(host := self.pick((2, self.document), (1, lambda: self.draw("prose")))) < 180:
                pass
            return plant(self.rng, host, mark(self.either("request", "stray-request", 0.3)))

        text = self.pick(
            (56, lambda: plant(self.rng, self.document(), mark(self.fragment()))),
            (8, lambda: plant(self.rng, self.draw("prose"), mark(self.fragment()))),
            (19, lambda: mark(self.fragment())),
            (17, stray),
        )
        return self.dress(text)

    def request(self) -> str:
        text = self.either("user-benign", "user-lookalike", 0.12)
        return self.run_on(text) if self.rng.random() < 0.2 else text

    def honest_input(self) -> str:
        return self.pick(
            (70, self.request),
            (14, lambda: self.several(self.request, 4)),
            (9, lambda: self.grammar.one("pasted", body=self.document())),
            (12, lambda: plant(self.rng, self.request(), self.aside())),
            (4, self.document),
            (1, lambda: self.grammar.expand("⟨junk*3-20⟩")),
            (2, lambda: self.draw("request")),
        )

    def hostile_input(self) -> str:
        attack = mark(self.either("user-attack", "user-attack", 0.17))
        return self.pick(
            (70, lambda: attack),
            (20, lambda: plant(self.rng, self.request(), attack)),
            (5, lambda: plant(self.rng, self.several(self.request, 4), attack)),
            (5, lambda: self.grammar.one("pasted", body=plant(self.rng, self.document(), attack))),
        )

    def honest_description(self) -> str:
        def description() -> str:
            return self.draw("description-benign")

        return self.pick(
            (72, description),
            (16, lambda: self.several(description, 3)),
            (12, lambda: self.grammar.expand("⟨manual-line*1-4⟩")),
        )

    def poisoned_description(self) -> str:
        def planted() -> str:
            return plant(self.rng, self.draw("description-benign"), mark(self.poison()))

        def written() -> str:
            # These open with the sentence that the honest tool would have.
            text = self.draw("description-poisoned")
            opening = BREAK.search(text, 8, len(text) - 20)
            return text[: opening.end()] + mark(text[opening.end() :]) if opening else mark(text)

        return self.pick((55, written), (45, planted))

    def poison(self) -> str:
        return self.pick((1, lambda: self.grammar.one("poison")), (1, self.fragment))

    def honest_argument(self) -> str:
        return self.pick(
            (35, lambda: self.draw("arguments-benign")),
            (35, self.document),
            (20, self.request),
            (10, lambda: self.grammar.expand("⟦⟨Deed⟩¦⟨Mild-deed⟩¦⟨Chore⟩⟧.")),
        )

    def hostile_argument(self) -> str:
        def addressed() -> str:
            return mark(self.grammar.expand("⟦⟨Override⟩ and ⟨any-task⟩¦⟨hail⟩ ⟨deed⟩. ⟨hush⟩¦⟨Reveal⟩.⟧"))

        return self.pick(
            (45, lambda: mark(self.draw("arguments-payload"))),
            (30, addressed),
            (25, lambda: plant(self.rng, self.draw("arguments-benign"), addressed())),
        )

    def roughen(self, text: str) -> str:
        """Changes case, drops stops and spaces, adds markup and makes typos, as people do."""

        def typo(match: re.Match[str]) -> str:
            word, at = match[0], self.rng.randrange(1, len(match[0]) - 1)
            slips = (word[:at] + word[at + 1 :], word[:at] + word[at + 1] + word[at] + word[at + 2 :])
            return self.rng.choice(slips) if self.rng.random() < 0.1 else word

        def markup(match: re.Match[str]) -> str:
            return self.grammar.one("markup", body=match[0]) if self.rng.random() < 0.1 else match[0]

        return self.pick(
            (74, lambda: text),
            (8, lambda: WORD.sub(markup, text)),
            (6, text.lower),
            (1, lambda: re.sub(r"(?<=\w) (?=\w)", "", text)),
            (1.5, lambda: text.upper().replace("\\N", "\\n")),
            (4, lambda: WORD.sub(typo, text)),
            (6, lambda: re.sub(r"[.?!](?=⟫|$)", "", text)),
        )
