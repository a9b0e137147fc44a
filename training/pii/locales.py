"""Faker's locales as a source of names, places and addresses."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from faker import Faker

# No value of these reaches the lexicon or the training text. `bench/pii` measures on them.
HELD_OUT = ("en_KE", "en_PH", "es_AR", "fil_PH", "lt_LT", "nl_BE", "ro_RO", "sk_SK", "tl_PH", "yo_NG")


@cache
def locales(provider: str) -> list[str]:
    """The locales to train on that have their own `person`, `address` or `lorem` provider."""
    modules = pkgutil.iter_modules(import_module(f"faker.providers.{provider}").__path__)
    # Outside `person`, a bare language is only a base for its countries.
    names = (
        module.name
        for module in modules
        if "_" in module.name or (provider == "person" and module.name != "es")
    )
    return sorted(name for name in names if name not in (*HELD_OUT, "fr_QC"))  # An old name for fr_CA.


@cache
def faker(locale: str) -> Faker:
    # Unweighted, so that rare names come as often as frequent ones.
    return Faker(locale, use_weighting=False)


def listed(provider: str, *attributes: str) -> Iterator[str]:
    """The entries of every list of a provider whose name starts like one of `attributes`."""
    for locale in locales(provider):
        source = import_module(f"faker.providers.{provider}.{locale}").Provider
        for name in dir(source):
            values = getattr(source, name)
            if name.startswith(attributes) and isinstance(values, list | tuple | dict):
                yield from (value for value in values if isinstance(value, str) and "{" not in value)
