"""Expands the templates in corpus/extra.

In a grammar file, "= name" opens a list of choices, one a line. In any line of corpus/extra:

    ⟦a¦b⟧         one of a and b
    ⟨name⟩        one of that name's choices; ⟨Name⟩ starts it with a capital
    ⟨name*2-5⟩    two to five of them
    ⟨fake.city⟩   a value from that Faker provider
"""

import random
import re
from collections.abc import Callable, Sequence

from faker import Faker
from workbench import HERE

CHOICE = re.compile(r"⟦([^⟦⟧]*)⟧")
NAME = re.compile(r"⟨([\w.-]+)(?:\*(\d+)-(\d+))?⟩")


def unescape(line: str) -> str:
    return line.replace("\\n", "\n")


class Grammar:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.choices: dict[str, Sequence[str]] = {}
        # Names whose text comes from elsewhere, and is not expanded further.
        self.sources: dict[str, Callable[[], str]] = {}
        self.faker = Faker()
        self.faker.seed_instance(rng.random())
        for path in sorted((HERE / "corpus/extra").glob("grammar-*.txt")):
            for section in ("\n" + path.read_text()).split("\n= ")[1:]:
                name, *lines = section.split("\n")
                self.choices[name] = [unescape(line) for line in lines if line]

    def expand(self, template: str, **given: str) -> str:
        replaced = 1
        while replaced:
            template, replaced = CHOICE.subn(lambda match: self.rng.choice(match[1].split("¦")), template)

        def fill(match: re.Match[str]) -> str:
            if match[1] in given:
                return given[match[1]]
            count = self.rng.randint(int(match[2]), int(match[3])) if match[2] else 1
            return "".join(self.one(match[1]) for _ in range(count))

        return NAME.sub(fill, template)

    def one(self, name: str, **given: str) -> str:
        if name[0].isupper():
            text = self.one(name.lower())
            return text[:1].upper() + text[1:]
        if name in self.sources:
            return self.sources[name]()
        if name.startswith("fake.") and name not in self.choices:
            provider = getattr(self.faker, name.removeprefix("fake."))
            # Faker's dates count back from today unless they are given an end.
            limits = {"end_datetime": 1_800_000_000} if name in ("fake.date", "fake.iso8601") else {}
            self.choices[name] = [str(provider(**limits)) for _ in range(500)]
        return self.expand(self.rng.choice(self.choices[name]), **given)
