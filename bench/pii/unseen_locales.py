"""Measures on `held_out.txt` with Faker's values, naming people and places from locales left out."""

import argparse
import random
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from accuracy import report
from faker import Faker
from harness import HERE, MARK, find, parse

sys.path.append(str(HERE.parents[1] / "training/pii"))
from locales import HELD_OUT

COPIES = 20
# Identifiers involve no training, so their values come from many locales.
WORLD = "en_US en_GB en_CA en_IN de_DE fr_FR es_ES es_MX it_IT nl_NL pt_BR sv_SE pl_PL fi_FI tr_TR ru_RU"
MAKERS = {
    "email": ["email"],
    "phone": ["phone_number"],
    "card": ["credit_card_number"],
    "iban": ["iban"],
    "ip_address": ["ipv4", "ipv6"],
    "national_id": ["ssn"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=HERE / "held_out.txt")
    parser.add_argument("--errors", action="store_true", help="list misses and false alarms")
    arguments = parser.parse_args()
    random.seed(1)
    Faker.seed(1)
    # A locale without a provider of its own falls back on American values, which training has seen.
    people = [Faker(locale) for locale in HELD_OUT if find_spec(f"faker.providers.person.{locale}")]
    places = [Faker(locale) for locale in HELD_OUT if find_spec(f"faker.providers.address.{locale}")]
    world = [Faker(locale) for locale in WORLD.split()]

    def another(match: re.Match[str]) -> str:
        kind, value = match.groups()
        if kind == "name":
            fake = random.choice(people)
            parts = [fake.first_name(), fake.last_name()]
            value = " ".join(parts) if " " in value else random.choice(parts)
        elif kind == "address":
            value = random.choice(places).address().replace("\n", "\n" if "⏎" in value else ", ")
        elif kind in MAKERS and len(value) > 4:
            value = getattr(random.choice(world), random.choice(MAKERS[kind]))()
        return f"⟦{kind}|{value}⟧"

    lines = [line for line in arguments.file.read_text(encoding="utf-8").splitlines() if MARK.search(line)]
    latin = [
        line
        for line in lines
        if not line.startswith("#") and not re.search("[\u0370-\u1dff\u3000-\ud7ff]", line)
    ]
    samples = [parse(MARK.sub(another, line).replace("⏎", "\n")) for line in latin * COPIES]
    report(samples, find(sample.text for sample in samples), arguments.errors)


if __name__ == "__main__":
    main()
