"""Times the personal-data detector and Presidio on the same text, on one thread, and prints the ratios.

Needs `presidio-analyzer` and spaCy's `en_core_web_lg`.
"""

import argparse
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tldextract
from accuracy import report
from harness import DEFAULT_DATA, HERE, Span, read_samples, read_shared, run_tool
from presidio_analyzer import AnalyzerEngine, PatternRecognizer
from presidio_analyzer import predefined_recognizers as predefined

SOURCES = ["injecagent", "tau_bench_text", "tau2_documents", "self_instruct"]
FIVE = ["email", "card", "iban", "ip_address", "national_id"]
DEFAULT_MASK = ["card", "national_id", "credential", "private_key"]
DOCUMENT_BYTES = 2000
# Presidio's other types, such as dates and nationalities, are not held against it.
PRESIDIO_KINDS = {"PERSON": "name", "LOCATION": "address"} | dict.fromkeys(
    [
        "EMAIL_ADDRESS",
        "PHONE_NUMBER",
        "CREDIT_CARD",
        "IBAN_CODE",
        "US_BANK_NUMBER",
        "IP_ADDRESS",
        "US_SSN",
        "US_ITIN",
        "US_PASSPORT",
        "US_DRIVER_LICENSE",
        "UK_NHS",
    ],
    "identifier",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    folder = parser.parse_args().data
    random.seed(1)
    # Presidio checks e-mail domains with this, which would otherwise download its list.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    engine = AnalyzerEngine()
    engine.analyze("Warm up, Ann Lee.", "en")
    patterns: list[PatternRecognizer] = [
        predefined.EmailRecognizer(),
        predefined.CreditCardRecognizer(),
        predefined.IbanRecognizer(),
        predefined.IpRecognizer(),
        predefined.UsSsnRecognizer(),
    ]

    def five_patterns(text: str) -> object:
        return [pattern.analyze(text, pattern.supported_entities) for pattern in patterns]

    comparisons: list[tuple[str, list[str], Callable[[str], object] | None]] = [
        ("all", [], partial(engine.analyze, language="en")),
        ("five", FIVE, five_patterns),
        ("default mask", DEFAULT_MASK, None),
    ]
    samples = read_samples(HERE / "held_out.txt")
    corpora = {
        "tool results": documents([text for source in SOURCES for text in read_shared(folder, source)], 150),
        "dense in data": documents([sample.text for sample in samples], 50),
    }
    print(f"{'text':14} {'kinds':13} {'ours MB/s':>10} {'Presidio MB/s':>14} {'ratio':>7}")
    for title, texts in corpora.items():
        megabytes = sum(len(text.encode()) for text in texts) / 1e6
        for name, kinds, peer in comparisons:
            ours = megabytes / float(run_tool(["time", *kinds], texts))
            line = f"{title:14} {name:13} {ours:10.1f}"
            if peer:
                theirs = megabytes / seconds(peer, texts)
                line += f" {theirs:14.3f} {ours / theirs:7.0f}"
            print(line, flush=True)

    print("\nPresidio's English engine on held_out.txt:")
    results = (engine.analyze(sample.text, "en", list(PRESIDIO_KINDS)) for sample in samples)
    report(
        samples,
        ([Span(one.start, one.end, PRESIDIO_KINDS[one.entity_type]) for one in found] for found in results),
    )


def documents(texts: list[str], count: int) -> list[str]:
    joined = []
    for _ in range(count):
        document = ""
        while len(document) < DOCUMENT_BYTES:
            document += random.choice(texts) + "\n"
        joined.append(document)
    return joined


def seconds(analyze: Callable[[str], object], texts: list[str]) -> float:
    """As `pii_tool time` counts: each text with its best of three tries."""

    def once(text: str) -> float:
        started = time.process_time()
        analyze(text)
        return time.process_time() - started

    return sum(min(once(text) for _ in range(3)) for text in texts)


if __name__ == "__main__":
    main()
