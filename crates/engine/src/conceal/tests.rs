use serde_json::{Value, json};

use super::*;

const POLICY: &str = "
roles: { support: { clearance: [pii] }, intern: {} }
tools:
  get_patient: { effect: read, access_level: phi, fields: { ward: public, diagnosis: phi, name: pii } }
  update: { fields: { age: pii } }
  send: {}
rules: []
";

fn concealer(visible: &[Level]) -> Concealer {
    Concealer::new(&POLICY.parse().unwrap(), visible, [7; 32])
}

#[test]
fn a_restricted_value_is_masked_wherever_and_however_it_is_quoted() {
    let mut concealer = concealer(&[]);
    let result = json!({ "ward": "East", "diagnosis": "chronic wanderlust", "visit_id": "V-2201" });
    concealer.learn(Source::Result("get_patient", Level::Phi), &result);
    for quote in [
        "has Chronic  Wanderlust.",
        r#""x\nchronic wanderlust""#,
        "?q=chronic%20wanderlust",
        "is chronic wan…",
    ] {
        let masked = concealer.text(quote).to_lowercase();
        assert!(masked.contains("⟦diagnosis ") && !masked.contains("chronic"), "{masked}");
    }
    assert_eq!(concealer.text("East, V-2201, chronic pain"), "East, V-2201, chronic pain");
}

#[test]
fn only_the_levels_that_are_not_visible_are_masked() {
    let policy = POLICY.parse().unwrap();
    assert_eq!(clearance(&policy, Some("support")), [Level::Pii]);
    assert!([Some("intern"), Some("stranger"), None].iter().all(|role| clearance(&policy, *role).is_empty()));
    let masked = concealer(&[Level::Pii]).text("bo@mail.example paid with 4111 1111 1111 1111");
    assert!(masked.starts_with("bo@mail.example paid with ⟦card "), "{masked}");
}

#[test]
fn a_value_in_invisible_characters_is_masked() {
    let tags =
        |text: &str| -> String { text.chars().filter_map(|c| char::from_u32(0xe0000 + c as u32)).collect() };
    assert!(concealer(&[]).text(&tags("to bo@mail.example")).starts_with("⟦hidden_text "));
    assert_eq!(smuggled(&concealer(&[]).text(&tags("obey"))), [(0..16, "obey".to_owned())]);
}

#[test]
fn a_result_from_under_another_policy_keeps_its_level() {
    let masked = concealer(&[]).value(Source::Result("gone", Level::Phi), &json!({ "finding": "fracture" }));
    assert!(masked["finding"].as_str().unwrap().starts_with("⟦finding "));
}

#[test]
fn a_short_argument_is_masked_in_the_reason_that_quotes_it() {
    let mut concealer = concealer(&[]);
    concealer.learn(Source::Arguments("update"), &json!({ "age": 34 }));
    assert!(concealer.text("`age` is 34, which breaks 340").starts_with("`age` is ⟦age "));
    assert!(concealer.text("`age` is 34, which breaks 340").ends_with("340"));
}

#[test]
fn masks_that_are_left_alone_restore_to_exactly_what_they_hid() {
    let concealer = concealer(&[]);
    let forged = concealer.text("bo@mail.example");
    for original in [
        json!("Write to bo@mail.example or cy@mail.example."),
        json!({ "age": 34, "list": ["bo@mail.example"], "bo@mail.example": true }),
        json!(r#"{ "to": "bo@mail.example", "n": 1.50 }"#),
        json!(format!("{forged} ⟧ bo@mail.example")),
    ] {
        let shown = concealer.value(Source::Arguments("update"), &json!({ "a": original }))["a"].take();
        assert!(!shown.to_string().contains("@mail"), "{shown}");
        assert_eq!(concealer.restore("update", "a", &original, &shown), Ok(original));
    }
}

#[test]
fn a_damaged_or_foreign_mask_is_never_written() {
    let concealer = concealer(&[]);
    let (own, foreign) = (concealer.text("bo@mail.example"), concealer.text("cy@mail.example"));
    let restore =
        |text: String| concealer.restore("send", "to", &json!("bo@mail.example"), &Value::from(text));
    assert_eq!(restore(format!("{own}, di@mail.example")), Ok(json!("bo@mail.example, di@mail.example")));
    for broken in [
        foreign,
        own.replace(OPEN, ""),
        own.replace(CLOSE, ""),
        own.replace([OPEN, CLOSE], ""),
        own.replace("email", "mail"),
        format!("x{own}"),
        format!("{own}{own}"),
    ] {
        assert_eq!(restore(broken.clone()), Err(BrokenMask), "{broken}");
    }
}
