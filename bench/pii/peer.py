"""Measures Presidio's English engine as `accuracy.py` measures ours. It needs spaCy's `en_core_web_lg`."""

import tldextract
from accuracy import report
from harness import HERE, Span, read_samples
from presidio_analyzer import AnalyzerEngine

IDENTIFIERS = """
EMAIL_ADDRESS PHONE_NUMBER CREDIT_CARD IBAN_CODE US_BANK_NUMBER IP_ADDRESS US_SSN US_ITIN US_PASSPORT
US_DRIVER_LICENSE UK_NHS
"""
# Presidio's other types, such as dates and nationalities, are not held against it.
KINDS = {"PERSON": "name", "LOCATION": "address"} | dict.fromkeys(IDENTIFIERS.split(), "identifier")


def main() -> None:
    # Presidio checks e-mail domains with this, which would otherwise download its list.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    engine, samples = AnalyzerEngine(), read_samples(HERE / "held_out.txt")
    results = (engine.analyze(sample.text, "en", list(KINDS)) for sample in samples)
    report(
        samples, ([Span(one.start, one.end, KINDS[one.entity_type]) for one in found] for found in results)
    )


if __name__ == "__main__":
    main()
