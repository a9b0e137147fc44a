//! The personal-data detector, through its public functions.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use toolbooth_detect::pii::{self, Finding, Kind, Kinds};

#[test]
fn finds_exactly_what_the_cases_mark() {
    let wrong: Vec<String> = cases()
        .filter_map(|case| {
            let got = marked("", &unmarked(&case));
            (got != case).then(|| format!("want {case}\n got {got}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_key_says_what_its_value_is() {
    for (key, case) in [
        ("first_name", "⟦name|april⟧"),
        ("name", "⟦name|Amara Okafor⟧"),
        ("name", "Electric Kettle"),
        ("name", "report_2026.pdf"),
        ("last_name", "[NAME_2]"),
        ("dateOfBirth", "⟦birth_date|1990-03-05⟧"),
        ("created_at", "1990-03-05"),
        ("ssn", "⟦national_id|078051120⟧"),
        ("order_id", "078051120"),
        ("item_id", "4111111111111111"),
        ("note", "⟦card|4111111111111111⟧"),
        ("phone_2", "⟦phone|5550132⟧"),
        ("cvv", "⟦card|123⟧"),
        ("password", "⟦credential|letmein⟧"),
        ("password", "********"),
        ("pass", "skipped"),
        ("reservations", "MUGYUB"),
        ("Authorization", "Bearer ⟦credential|a8Fk29dLq0zXw7Pq1⟧"),
        ("nextPageToken", "a8Fk29dLq0zXw7Pq1"),
        ("address1", "⟦address|763 Broadway⟧"),
        ("address", "⟦ip_address|203.0.113.7⟧"),
        ("address", "localhost:8080"),
    ] {
        assert_eq!(marked(key, &unmarked(case)), case, "{key}");
    }
}

#[test]
fn only_wanted_kinds_are_found() {
    let text = cases().map(|case| unmarked(&case)).collect::<Vec<_>>().join("\n\n");
    for kind in Kind::ALL {
        let found = pii::find(&text, Kinds::NONE.with(kind));
        assert!(!found.is_empty() && found.iter().all(|finding| finding.kind == kind), "{kind:?}");
        assert_eq!(json!(kind), kind.name());
    }
    assert_eq!(pii::find(&text, Kinds::NONE), []);
}

#[test]
fn a_long_text_is_read_whole() {
    let text = "Then the parcel went to Maria Gonzalez, who paid with 4111 1111 1111 1111. ".repeat(5000);
    let found = pii::find(&text, Kinds::ALL);
    for value in ["Maria Gonzalez", "4111 1111 1111 1111"] {
        assert_eq!(
            found.iter().filter(|finding| text.get(finding.range.clone()) == Some(value)).count(),
            5000
        );
    }
}

/// Work that grew with the square of the length would not finish.
#[test]
fn repetitive_input_is_read_in_one_go() {
    let pieces = "1|1 |1.|1-|a:|@|a@|\\|\\n|(1|token=|token=a&|pwd=\"|pin |sk-|eyJ|://|a,b\n|\"|-----BEGIN PRIVATE KEY-----|Ann |王";
    for piece in pieces.split('|') {
        let text = piece.repeat(300_000 / piece.len());
        assert_well_formed(&text, &pii::find(&text, Kinds::ALL));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn findings_are_sorted_disjoint_and_on_characters(key in select(vec!["", "ssn", "password", "name", "address"]), text in scrambled()) {
        assert_well_formed(&text, &pii::find_in_field(key, &text, Kinds::ALL));
    }

    #[test]
    fn masked_json_keeps_its_shape(key in select(vec!["note", "password", "first_name", "address"]), one in scrambled(), other in scrambled()) {
        let document = json!({ key: one, "list": [other, json!({ key: one }).to_string()] });
        let mut text = document.to_string().replace('é', "\\u00e9");
        for finding in pii::find(&text, Kinds::ALL).into_iter().rev() {
            text.replace_range(finding.range, "[MASK]");
        }
        let masked: Value = serde_json::from_str(&text).map_err(|_| TestCaseError::fail(text.clone()))?;
        prop_assert!(masked[key].is_string() && masked["list"][1].is_string(), "{}", text);
    }
}

/// Pieces of the cases, joined by the characters that formats give meaning to.
fn scrambled() -> impl Strategy<Value = String> {
    let lines: Vec<Vec<char>> = cases().map(|case| unmarked(&case).chars().collect()).collect();
    let joint = select(vec!["", " ", "\n", "\\", "\"", "'", ",", ":", "\t", "é", "\u{1}", "😀", "\\u"]);
    let piece = (select(lines), 0..40_usize, 1..80_usize, joint).prop_map(|(line, skip, take, joint)| {
        line.into_iter().skip(skip).take(take).collect::<String>() + joint
    });
    prop::collection::vec(piece, 1..6).prop_map(|pieces| pieces.concat())
}

fn assert_well_formed(text: &str, findings: &[Finding]) {
    let mut end = 0;
    for Finding { range, .. } in findings {
        assert!(end <= range.start && !range.is_empty() && text.get(range.clone()).is_some(), "{range:?}");
        end = range.end;
    }
}

fn cases() -> impl Iterator<Item = String> {
    let lines = include_str!("pii_cases.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| line.replace('⏎', "\n"))
}

/// `value` with each finding written as `⟦kind|…⟧`.
fn marked(key: &str, value: &str) -> String {
    let mut text = value.to_owned();
    for Finding { kind, range } in pii::find_in_field(key, value, Kinds::ALL).into_iter().rev() {
        text.insert(range.end, '⟧');
        text.insert_str(range.start, &format!("⟦{}|", kind.name()));
    }
    text
}

fn unmarked(case: &str) -> String {
    let without_opening = |text: String, kind: &Kind| text.replace(&format!("⟦{}|", kind.name()), "");
    Kind::ALL.iter().fold(case.to_owned(), without_opening).replace('⟧', "")
}

#[test]
fn a_name_with_its_accents_apart_is_found_like_any_other() {
    use unicode_normalization::UnicodeNormalization;
    let names = |text: String| -> Vec<String> {
        let found = toolbooth_detect::pii::find(&text, [Kind::Name].into_iter().collect());
        found.into_iter().map(|finding| text.get(finding.range).unwrap().nfc().collect()).collect()
    };
    for text in [
        "Please call José Núñez tomorrow.",
        "Yesterday Zoë Müller signed the form.",
        "Ask Hélène, who wrote it.",
        "Người nhận là Nguyễn Thị Hương.",
        "담당자는 김민준입니다.",
    ] {
        let expected = names(text.to_owned());
        assert!(!expected.is_empty(), "{text}");
        assert_eq!(names(text.nfd().collect()), expected);
    }
}
