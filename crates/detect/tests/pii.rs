//! The personal-data detector, through its public functions.

use toolbooth_detect::pii::{self, Finding, Kinds};

/// `text` with each finding written as `⟦kind|value⟧`.
fn marked(text: &str, findings: &[Finding]) -> String {
    let mut text = text.to_owned();
    for Finding { kind, range } in findings.iter().rev() {
        text.insert(range.end, '⟧');
        text.insert_str(range.start, &format!("⟦{}|", kind.name()));
    }
    text
}

fn unmarked(case: &str) -> String {
    let opened = pii::Kind::ALL
        .iter()
        .fold(case.to_owned(), |text, kind| text.replace(&format!("⟦{}|", kind.name()), ""));
    opened.replace('⟧', "")
}

fn cases() -> impl Iterator<Item = String> {
    let lines = include_str!("pii_cases.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| line.replace('⏎', "\n"))
}

#[test]
fn finds_exactly_what_the_cases_mark() {
    let wrong: Vec<String> = cases()
        .filter_map(|case| {
            let text = unmarked(&case);
            let got = marked(&text, &pii::find(&text, Kinds::ALL));
            (got != case).then(|| format!("want {case}\n got {got}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
