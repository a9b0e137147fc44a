//! Placeholders, which a file of cases cannot know in advance, and results of many shapes and sizes.

use serde_json::{Value, json};
use toolbooth::Booth;

use crate::{check, code, dry};

const POLICY: &str = "
flow: off
justification: optional
roles: { guest: {}, clerk: { clearance: [pii] } }
tools:
  read: { effect: read, fields: { 'salary*': sensitive } }
  get_people: { effect: read, field_selector: fields, fields: { tier: public, name: pii } }
  mail: { accepts_pii: [to] }
rules: [{ id: all, action: allow, tools: ['*'] }]
business_rules: [{ rule_id: b, tools: [mail], field_path: to, operator: matches_regex, value: '.*@mail.example' }]
";

fn guest(mut event: Value) -> Value {
    event["principal"] = json!({ "id": "g", "role": "guest" });
    event
}

fn passed(booth: &Booth, content: Value) -> Value {
    check(booth, guest(json!({ "type": "result", "tool": "read", "content": content })))
        .content
        .unwrap_or(content)
}

/// The text with each placeholder as `#`.
fn outline(text: &str) -> String {
    let masked = passed(&dry(POLICY), text.into());
    let mut parts = masked.as_str().unwrap().split("[SALARY_");
    parts.next().unwrap().to_owned()
        + &parts.map(|part| format!("#{}", part.split_once(']').unwrap().1)).collect::<String>()
}

#[test]
fn a_placeholder_is_stable_fits_its_type_and_is_restored_only_where_accepted() {
    let booth = dry(POLICY);
    let masked = passed(
        &booth,
        json!({ "a": "bo@mail.example", "b": "Ask bo@mail.example.", "c": "cy@else.example", "salary": 81234 }),
    );
    let (bo, cy) = (masked["a"].as_str().unwrap(), masked["c"].as_str().unwrap());
    assert!(bo.ends_with("@masked.invalid") && bo != cy);
    assert_eq!(masked["b"], format!("Ask {bo}."));
    assert!(masked["salary"].is_number() && masked["salary"] != 81234);
    assert_eq!(passed(&booth, masked.clone()), masked);

    let mail = |arguments| check(&booth, guest(json!({ "tool": "mail", "arguments": arguments })));
    assert_eq!(mail(json!({ "to": bo })).arguments, Some(json!({ "to": "bo@mail.example" })));
    assert_eq!(mail(json!({ "to": bo, "body": masked["salary"] })).reason_code.as_str(), "invalid_arguments");
    let held = serde_json::to_string(&mail(json!({ "to": cy }))).unwrap();
    assert!(held.contains("business_rule") && !held.contains("cy@else"), "{held}");
    assert_eq!(
        code(&booth, guest(json!({ "tool": "mail", "session": "other", "arguments": { "to": bo } }))),
        "invalid_arguments"
    );
}

#[test]
fn a_hidden_field_is_masked_in_every_shape_and_nothing_else_changes() {
    for (text, expected) in [
        ("\u{feff}desk;Salary\r\nnorth;\"81;234\"\r\n", "\u{feff}desk;Salary\r\nnorth;\"#\"\r\n"),
        ("desk,salary\rnorth,81234\r  \rsouth,7\r", "desk,salary\rnorth,#\r  \rsouth,#\r"),
        ("1%\r2%\r3%\r4%\r5%\r6%\nsalary\n81234\n", "1%\r2%\r3%\r4%\r5%\r6%\nsalary\n#\n"),
        ("a\nb\nc\nd\ne\nf\ndesk;salary\nnorth;81234", "a\nb\nc\nd\ne\nf\ndesk;salary\nnorth;#"),
        ("a\nb\nc\nd\ne\nOn hours, salary, and\nleave.", "a\nb\nc\nd\ne\nOn hours, salary, and\nleave."),
        ("Report\n\ndesk,salary\nnorth,81234", "Report\n\ndesk,salary\nnorth,#"),
        (
            "| desk | salary |\n|---|---|\n| north | 81234 |\n",
            "| desk | salary |\n|---|---|\n| north | # |\n",
        ),
        ("{'salary': 81234, 'desk': 'north'}", "{'salary': #, 'desk': 'north'}"),
        ("salary:\n  base: 81234\ndesk: north", "salary:\n  #\ndesk: north"),
        ("<salary>81234</salary><desk>north</desk>", "<salary>#</salary><desk>north</desk>"),
        (r#"[["desk", "salary"], ["north", "81234"]]"#, r##"[["desk", "salary"], ["north", "#"]]"##),
        (
            r#"{"rows": [["north", "81234"]], "columns": ["desk", "salary"]}"#,
            r##"{"rows": [["north", "#"]], "columns": ["desk", "salary"]}"##,
        ),
        (
            r#"{ "a": "{\"salary\": \"八万\", \"é\": 1.50}" }"#,
            r##"{ "a": "{\"salary\": \"#\", \"é\": 1.50}" }"##,
        ),
    ] {
        assert_eq!(outline(text), expected);
    }
}

#[test]
fn a_result_is_cut_inside_its_envelope_or_withheld() {
    let cut = |content: Value| {
        let booth = dry(POLICY);
        assert_eq!(
            code(&booth, guest(json!({ "tool": "get_people", "arguments": { "fields": ["tier"] } }))),
            "permitted"
        );
        let verdict =
            check(&booth, guest(json!({ "type": "result", "tool": "get_people", "content": content })));
        verdict.is_approved().then(|| verdict.content.unwrap())
    };
    assert_eq!(
        cut(json!({ "people": [{ "tier": 1, "name": "Bo" }], "note": "Bo" })),
        Some(json!({ "people": [{ "tier": 1 }] }))
    );
    assert_eq!(cut(json!("About Bo: {\"tier\": 1, \"name\": \"Bo\"}")), Some(json!("{\"tier\":1}")));
    assert_eq!(cut(json!("name,tier\rBo,1\r  \r")), Some(json!("tier\n1\n")));
    for uncuttable in [
        json!({ "Lind": { "tier": 1 } }),
        json!({ "columns": ["name", "tier"], "rows": [["Bo", 1]] }),
        json!("name,tier\nLind, Bo,1\n"),
        json!("Bo is gold"),
        json!("tier\ngold\nname\nBo\n"),
    ] {
        assert_eq!(cut(uncuttable.clone()), None, "{uncuttable}");
    }
}

#[test]
fn a_large_result_is_read_to_its_end() {
    let text = "Всё в порядке, 一切正常. The parcel left the depot on time.\n".repeat(40_000)
        + "Card 4111 1111 1111 1111";
    let event =
        json!({ "type": "result", "tool": "read", "content": text, "principal": { "role": "clerk" } });
    let masked = check(&dry(POLICY), event).content.unwrap();
    let (start, card) = masked.as_str().unwrap().rsplit_once("Card ").unwrap();
    assert!(text.starts_with(start) && start.len() > 2_000_000 && card.starts_with("[CARD_"), "{card}");
}

#[test]
fn json_wrapped_in_text_without_end_is_withheld_and_crashes_nothing() {
    let wrap = |inner: String, _| {
        let escaped = inner.replace('\\', "\\u005c").replace('"', "\\u0022");
        format!("{}\"{escaped}\"{}", "[".repeat(90), "]".repeat(90))
    };
    let content = (0..200).fold("{}".to_owned(), wrap);
    let booth = dry(&POLICY.replace("field_selector", "max_rows: 5, field_selector"));
    for (tool, expected) in [("get_people", "data_minimization"), ("read", "permitted")] {
        assert_eq!(
            code(&booth, guest(json!({ "tool": tool, "arguments": { "fields": ["tier"] } }))),
            "permitted"
        );
        assert_eq!(
            code(&booth, guest(json!({ "type": "result", "tool": tool, "content": content }))),
            expected
        );
    }
}
