"""Fills the slots of a template. Names and addresses come back between the marks that `parse` reads."""

import random
import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Callable

from common import TEXT, WORD, Casing, Row, Sort, Span, read_lists, read_words
from faker import Faker
from locales import faker, listed, locales

OPEN = {"name": "\x01", "address": "\x02", "unsure": "\x03"}
CLOSE = "\x04"
MARKED = re.compile("([\x01-\x03])([^\x01-\x04]*)\x04")
INNERMOST = re.compile(r"\{([^{}]*)\}")
WITHOUT_SPACES = ("zh", "ja", "th")
SWAPS = dict.fromkeys(["org", "place", "city"], ["name", "name", "name", "known_name"]) | dict.fromkeys(
    ["name", "anyone"], ["known_thing"]
)
EAST_ASIAN = ["zh_CN", "ja_JP", "ko_KR", "vi_VN"]
MAIN_ENGLISH = ["en", "en_US", "en_US", "en_GB", "en_CA", "en_AU", "en_IN", "en_IE"]


def mark(kind: str, value: str) -> str:
    return OPEN[kind] + value + CLOSE


def parse(marked: str) -> Row:
    kinds = {opening: kind for kind, opening in OPEN.items()}
    spans = [
        Span(match.start() - 2 * index, match.end() - 2 * index - 2, kinds[match[1]])
        for index, match in enumerate(MARKED.finditer(marked))
    ]
    return Row(MARKED.sub(r"\2", marked), spans)


def chance(probability: float) -> bool:
    return random.random() < probability


def script_of(word: str) -> str:
    return unicodedata.name(word[0], "LATIN").split()[0]


def splice(one: str, other: str) -> str:
    """A word that no list holds, with the start of one and the ending of another."""
    return one[: random.randint(2, max(2, len(one) - 2))] + other[len(other) // 2 :].lower()


class Values:
    """`locale` is that of the template being filled, or empty for English text about people from anywhere."""

    def __init__(self, prose_words: list[str]) -> None:
        self.locale = ""
        self.may_swap = True
        self.prose_words = prose_words
        self.fillers = read_lists(TEXT / "fillers.txt")
        people = {name.lower() for name in listed("person", "first_name", "last_name")}
        self.ordinary: dict[str, list[str]] = defaultdict(list)
        self.english: list[str] = []
        self.proper: dict[Sort, list[str]] = defaultdict(list)
        for word, (sort, casing) in read_words().items():
            is_name = word in people or sort >= Sort.MAYBE_PERSON
            if (
                casing >= Casing.ENGLISH_RARE
                and len(word) > 2
                and (not is_name or casing > Casing.ENGLISH_RARE)
            ):
                self.english.append(word)
            if casing >= Casing.WORLD_RARE and (not is_name or casing >= Casing.WORLD_TOP):
                self.ordinary[script_of(word)].append(word)
            is_proper = casing <= Casing.MOSTLY_CAPITAL and script_of(word) == "LATIN" and len(word) > 3
            if is_proper and (sort >= Sort.LIKELY_PERSON or word not in people):
                self.proper[sort].append(word.capitalize())
        self.latin = [
            locale for locale in locales("person") if script_of(faker(locale).last_name()) == "LATIN"
        ]
        self.latin_places = [
            locale for locale in locales("address") if script_of(faker(locale).city()) == "LATIN"
        ]
        self.slots: dict[str, Callable[[], str]] = {
            "name": lambda: mark("name", self.full_name()),
            "first": lambda: mark("name", self.given()),
            "last": lambda: mark("name", self.surname()),
            "anyone": lambda: self.fill(
                random.choice(["{name}", "{name}", "{name}", "{first}", "{first}", "{last}", "{last}"])
            ),
            "lowername": lambda: self.fill("{anyone}").lower(),
            "known_name": lambda: mark("name", random.choice(self.proper[Sort.SURE_PERSON])),
            "known_place": lambda: random.choice(self.proper[Sort.PLACE]),
            "namelike": lambda: self.fill("{{invented}|{invented}|{surname}|{given}|{brand}|{known_place}}"),
            "given": self.given,
            "surname": self.surname,
            "initial": lambda: random.choice(string.ascii_uppercase),
            "address": lambda: mark("address", self.address()),
            "street_line": lambda: mark("address", self.fill("{street}")),
            "lane": lambda: mark(
                "address", self.fill(random.choice(["{english_road}", "{english_road}", "{foreign_road}"]))
            ),
            "road": lambda: self.somewhere().street_name(),
            "town": self.town,
            "city": self.town,
            "place": lambda: self.fill(random.choice(["{city}", "{city}", "{country}", "{region}"])),
            "country": lambda: faker(self.locale or "en_US").country(),
            "region": self.region,
            "state": lambda: faker("en_US").state_abbr(),
            "zip": lambda: faker("en_US").postcode(),
            "postcode": lambda: self.somewhere().postcode(),
            "proper": lambda: self.fill(
                random.choice(["{surname}", "{given} {surname}", "{stem}", "{town}"])
            ),
            "stem": lambda: random.choice([self.surname, self.noun, self.noun, self.invented])(),
            "org": self.organisation,
            "product": lambda: self.fill(
                "{{brand}|{brand} {model}|{brand} {Thing}|{Thing}|{invented} {model}|{Thing} {model}}"
            ),
            "job": lambda: faker(self.locale or "en_US").job(),
            "invented": self.invented,
            "word": self.word,
            "jargon": self.jargon,
            "noun": self.noun,
            "thing": lambda: " ".join(
                self.word().capitalize() for _ in range(random.choice([1, 2, 2, 2, 3, 4]))
            ),
            "type": lambda: self.fill("{{Word}|{Word}|{Word}{Word}|{invented}|String|Option|Vec|{WORD}}"),
            "salad": self.salad,
            "digit": lambda: str(random.randint(1, 9)),
            "day": lambda: str(random.randint(1, 31)),
            "num": lambda: str(random.randint(10, 999)),
            "year": lambda: str(random.randint(1930, 2030)),
            "id": lambda: (
                faker("en_US")
                .bothify(random.choice(["######", "??-#####", "?#######", "##########", "#?#??#"]))
                .upper()
            ),
            "blob": lambda: "".join(random.choices(string.ascii_letters + string.digits + "+/+/", k=60)),
            "phone": lambda: faker(self.locale or random.choice(self.latin_places)).phone_number(),
            "handle": lambda: faker(random.choice(self.latin)).user_name(),
            "email": lambda: faker(random.choice(self.latin)).email(safe=False),
            "url": lambda: faker("en_US").uri(),
        }

    def fill(self, template: str) -> str:
        """Makes every choice, then fills every slot; `{Slot}` and `{SLOT}` change the case of `{slot}`."""
        # Slots hide in other brackets while choices are made, so that only the chosen ones cost anything.
        while "{" in template:
            template, count = INNERMOST.subn(self.choose, template)
            if not count:
                break
        return (
            re.sub("\x0e(\\w+)\x0f", lambda match: self.slot(match[1]), template)
            .replace("⏎", "\n")
            .replace("❴", "{")
        )

    def choose(self, match: re.Match[str]) -> str:
        inner = match[1]
        if inner.lower() in self.slots or inner.lower() in self.fillers or inner == "sep":
            return f"\x0e{inner}\x0f"
        if "|" not in inner:
            raise KeyError(f"no slot is called {inner}")
        return random.choice(inner.split("|"))

    def slot(self, written: str) -> str:
        name = written.lower()
        if name in SWAPS and self.may_swap and chance(0.15 if len(SWAPS[name]) > 1 else 0.05):
            # With a name where a town would fit, and the reverse, the words themselves have to be read.
            name = random.choice(SWAPS[name])
        if name == "sep":
            return "\x1f"
        could_swap, self.may_swap = self.may_swap, False
        value = self.slots[name]() if name in self.slots else self.fill(random.choice(self.fillers[name]))
        self.may_swap = could_swap
        if written.isupper():
            return value.upper()
        return value[:1].upper() + value[1:] if written[0].isupper() else value

    def someone(self) -> Faker:
        if self.locale and (chance(0.8) or self.locale not in self.latin):
            return faker(self.locale)
        return faker(
            random.choice(
                random.choices([MAIN_ENGLISH, self.latin, locales("person"), EAST_ASIAN], [6, 12, 2, 1])[0]
            )
        )

    def somewhere(self) -> Faker:
        return faker(self.locale or random.choice(MAIN_ENGLISH if chance(0.3) else self.latin_places))

    def varied(self, draw: Callable[[], str]) -> str:
        """Mostly Faker's name; else a teacher's or a made-up one, as the tagger must not learn lists."""
        name = draw()
        if script_of(name) == "LATIN" and chance(0.12):
            return random.choice(
                self.proper[random.choice([Sort.SURE_PERSON, Sort.SURE_PERSON, Sort.LIKELY_PERSON])]
            )
        if script_of(name) == "LATIN" and chance(0.15):
            name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
        return splice(name, draw()) if len(name) > 4 and chance(0.1) else name

    def given(self) -> str:
        return (
            self.fill("{short_name}")
            if not self.locale and chance(0.1)
            else self.varied(self.someone().first_name)
        )

    def surname(self) -> str:
        return self.varied(self.someone().last_name)

    def full_name(self) -> str:
        source = self.someone()
        locale = source.locales[0]
        if locale.startswith(("zh", "ja", "ko")):
            if not self.locale and chance(0.7):
                if locale == "ko_KR":
                    return self.fill("{korean_name}")
                return " ".join(random.sample(source.romanized_name().split(), 2))
            if locale.startswith("zh") and chance(0.4):
                return str(source.last_name()) + "".join(random.choice(source.first_name()) for _ in range(2))
            return str(source.name()).replace(" ", random.choice([" ", ""]))
        if chance(0.3):
            name = str(source.name())
            # Titles are not part of a name.
            if "." not in name and name.split()[0].lower() not in self.fillers["foreign_title"]:
                return name
        first, last = self.varied(source.first_name), self.varied(source.last_name)
        if chance(0.7):
            is_mixed = not self.locale and locale in self.latin and chance(0.25)
            return f"{first} {self.surname() if is_mixed else last}"
        return (
            self.fill(random.choice(self.fillers["name_form"]))
            .replace("<first>", first)
            .replace("<last>", last)
        )

    def address(self) -> str:
        if self.locale or chance(0.4):
            anywhere = not self.locale and chance(0.15)
            source = faker(random.choice(locales("address"))) if anywhere else self.somewhere()
            if source.locales[0] not in locales("address"):
                source = faker("ar_DZ" if self.locale.startswith("ar") else "mk_MK")
            whole = chance(0.7) or source.locales[0].startswith(("zh", "ja"))
            written = (source.address() if whole else source.street_address()).replace("\n", "\x1f")
        else:
            written = self.fill("{composed_address}" if chance(0.65) else "{street}")
        usual = random.choice([", ", ", ", ", ", "\n", "\n", " ", "\n "])
        written = re.sub(
            " *\x1f", lambda _: usual if chance(0.85) else random.choice([", ", " ", "\n", ",\n"]), written
        )
        return written.upper() if chance(0.04) else written

    def town(self) -> str:
        if not self.locale and chance(0.45):
            return self.fill("{{known_place}|{known_place}|{known_place}|{long_town}}")
        return str(self.somewhere().city())

    def region(self) -> str:
        source = self.somewhere()
        return str(source.administrative_unit() if hasattr(source, "administrative_unit") else source.city())

    def organisation(self) -> str:
        if chance(0.2):
            company = str(self.somewhere().company())
            # Faker makes some companies of surnames alone, which no reader could tell from people.
            if len(WORD.findall(company)) > 1 and not re.search("[-,]", company):
                return company
        return self.fill(random.choice(self.fillers["org_form"]))

    def invented(self) -> str:
        if chance(0.5):
            return random.choice(
                self.proper[random.choice([Sort.OTHER_NAME, Sort.MAYBE_ORDINARY, Sort.ORDINARY])]
            )
        return splice(random.choice(self.english), random.choice(self.english)).capitalize()

    def word(self) -> str:
        if chance(0.04) and (not self.locale or self.locale in self.latin):
            return self.invented().lower()
        if not self.locale:
            return random.choice(self.prose_words if chance(0.5) else self.english)
        script = script_of(faker(self.locale).last_name())
        if script == "CJK" and self.locale == "ja_JP":
            script = random.choice(["CJK", "HIRAGANA", "KATAKANA"])
        words = self.ordinary.get(script) or self.english
        return words[int(len(words) * random.random() ** 2.5)]

    def jargon(self) -> str:
        """An abbreviation of the sort that code and data sheets are full of."""
        word = random.choice(self.english)
        letter = random.choice(string.ascii_lowercase)
        return random.choice(
            [letter + word[:4], re.sub("(?<=.)[aeiou]", "", word)[:5], word[:3] + self.word()[:3], letter]
        )

    def noun(self) -> str:
        """A capitalised ordinary word, as German has them."""
        if chance(0.4):
            return random.choice(self.proper[random.choice([Sort.ORDINARY, Sort.MAYBE_ORDINARY])])
        if chance(0.5):
            return str(faker("de_DE").word()).capitalize() + (
                str(faker("de_DE").word()).lower() if chance(0.5) else ""
            )
        return random.choice(self.ordinary["LATIN"]).capitalize()

    def salad(self) -> str:
        count = random.randint(2, 8)
        if not self.locale and chance(0.7):
            start = random.randrange(len(self.prose_words) - count)
            return " ".join(self.prose_words[start : start + count])
        return ("" if self.locale.startswith(WITHOUT_SPACES) else " ").join(self.word() for _ in range(count))
