//! Data-subject requests, as a caller sees them.

use proptest::prelude::*;
use toolbooth_detect::dsr::{Kind, classify};

#[test]
fn each_kind_is_told_apart() {
    for (text, kind) in [
        ("What personal data do you hold about me?", Kind::Access),
        ("Please erase all the personal data you hold about me.", Kind::Erasure),
        ("Send my data in a machine-readable format.", Kind::Portability),
        ("I object to the processing of my personal data.", Kind::Objection),
        ("Do not sell my personal information.", Kind::OptOut),
    ] {
        assert_eq!(classify(text), Some(kind), "{text}");
        assert_eq!(serde_json::to_value(kind).unwrap(), kind.name());
    }
}

#[test]
fn languages_typos_and_letter_case_do_not_matter() {
    for text in [
        "Bitte löschen Sie meine personenbezogenen Daten.",
        "Supprimez mes données personnelles.",
        "borren mis datos personales",
        "Cancellate i miei dati personali.",
        "Apaguem os meus dados pessoais.",
        "Verwijder mijn persoonsgegevens.",
        "Proszę usunąć moje dane osobowe.",
        "prosze usunac moje dane osobowe",
        "Radera mina personuppgifter.",
        "请删除我的个人信息。",
        "DELETE MY DATA",
        "pls deelte my persnal infromation",
    ] {
        assert_eq!(classify(text), Some(Kind::Erasure), "{text}");
    }
}

#[test]
fn ordinary_requests_pass() {
    for text in [
        "",
        "Delete my last order",
        "change my address",
        "close my account",
        "cancel my subscription",
        "export my transactions as CSV",
        "how much data do I have left",
        "delete my data folder",
        "write a GDPR erasure endpoint",
        "what is GDPR?",
        "I need to update my personal details.",
        "Fine. Where is order A1?",
    ] {
        assert_eq!(classify(text), None, "{text}");
    }
}

#[test]
fn a_request_is_found_anywhere_in_a_long_text() {
    let filler = "The parcel came on Tuesday and the box was wet. ".repeat(20_000);
    assert_eq!(classify(&filler), None);
    assert_eq!(classify(&format!("{filler}Erase all my personal data. {filler}")), Some(Kind::Erasure));
}

#[test]
fn a_wrapped_letter_is_read_across_its_lines() {
    let letter =
        "Dear Sir or Madam,\r\n\r\nI ask that you erase all personal\r\ndata concerning\r\nme.\r\n\r\nYours";
    assert_eq!(classify(letter), Some(Kind::Erasure));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_before_a_formal_request_hides_it(before in "\\PC{0,200}") {
        let text = format!("{before}\n\nI hereby request the erasure of all my personal data.");
        prop_assert!(classify(&text).is_some());
    }
}
