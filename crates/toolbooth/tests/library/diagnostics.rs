//! What a policy's author is told.

use toolbooth::Policy;
use toolbooth::policy::Diagnostic;

const CATALOG: &str =
    "roles: { clerk: {} }\ntools:\n  refund: { parameters: { properties: { amount: {} } } }\n  'get_*': {}\n";

fn summary(diagnostic: &Diagnostic) -> String {
    format!(
        "{} | {} | {}",
        diagnostic.place.text(),
        diagnostic.message,
        diagnostic.help.as_deref().unwrap_or_default()
    )
}

fn error(rest: &str) -> String {
    summary(&format!("{CATALOG}{rest}").parse::<Policy>().unwrap_err().0[0])
}

fn condition_error(when: &str) -> String {
    error(&format!("rules: [{{ id: r, action: deny, tools: [refund], when: \"{when}\" }}]"))
}

#[test]
fn a_policy_that_is_too_deep_or_wrong_throughout_gets_a_short_answer() {
    assert!(error(&format!("rules: {}{}", "[".repeat(200), "]".repeat(200))).contains("too complex"));
    let rule = |number| format!("{{ id: r{number}, action: deny, tools: [refnud] }},");
    let invalid = format!("{CATALOG}rules: [{}]", (0..130).map(rule).collect::<String>()).parse::<Policy>();
    assert!(invalid.unwrap_err().0[99].message.ends_with("(and 30 more errors follow)"));
}

#[test]
fn an_error_is_rendered_like_a_compilers() {
    let invalid = Policy::load(
        "shop.yaml",
        "tools: { refund: {} }\nrules:\n  - { id: é, action: allow, tools: [refnud] }\n",
        &(),
    );
    let expected = "\
error: unknown tool `refnud`
 --> shop.yaml:3:37
  |
3 |   - { id: é, action: allow, tools: [refnud] }
  |                                     ^^^^^^
  |
  = help: did you mean `refund`?";
    assert_eq!(invalid.unwrap_err().to_string(), expected);
}

#[test]
fn a_name_in_a_condition_is_underlined_with_its_suggestion() {
    for (when, expected) in [
        (
            "arguments.amout > 5",
            "amout | the `parameters` of `refund` have no `amout` | did you mean `amount`?",
        ),
        ("argument.amount > 5", "argument | unknown variable `argument` | did you mean `arguments`?"),
        ("principal.role == 'clark'", "clark | unknown role `clark` | did you mean `clerk`?"),
        ("'refnd' in session.approved_tools", "refnd | unknown tool `refnd` | did you mean `refund`?"),
        ("url_hots('a') == 'a'", "url_hots | unknown function `url_hots` | did you mean `url_host`?"),
        ("sql('a').readonly", "readonly | unknown member of `sql()` `readonly` | did you mean `read_only`?"),
        (
            "session.calls.exists(c, c.tool == 'refund' && c.arguments.amont == 1)",
            "amont | the `parameters` of `refund` have no `amont` | did you mean `amount`?",
        ),
        (
            "session.calls.filter(c, c.ok).exists(d, d.reslt == 1)",
            "reslt | unknown member of a call `reslt` | did you mean `result`?",
        ),
    ] {
        assert_eq!(condition_error(when), expected);
    }
    assert!(condition_error("tool.matches('(')").contains("bad regular expression: unclosed group"));
    assert!(condition_error("arguments.amount >").contains("not valid CEL"));
    assert!(condition_error("arguments.amount + 1").contains("never true or false"));
}

#[test]
fn a_rule_that_cannot_work_does_not_load() {
    let business =
        |rule: &str| format!("rules: []\nbusiness_rules: [{{ rule_id: b, tools: [refund], {rule} }}]");
    for (rest, expected) in [
        ("rules:\n- id: r\n  action: allow\n  tools: [refund]\n  when:\n".to_owned(), "`when` has no value"),
        ("rules: [{ id: r, action: allow, tools: [] }]".into(), "`tools` is empty"),
        ("rules: [{ id: r, action: allow, tools: refund }]".into(), "expected a list"),
        (
            "rules: [{ id: r, action: allow, tools: [refund] }]\nlimits: [{ id: r, max: 1 }]".into(),
            "the id `r` is repeated",
        ),
        ("rules: []\nrules: []".into(), "duplicate"),
        ("  '*_log': {}\nrules: []".into(), "equally long"),
        ("rules: []\ntimezone: Europe/Pariss".into(), "did you mean `Europe/Paris`?"),
        ("rules: []\nlimits: [{ id: l, max: 1, window: 5 }]".into(), "not a length of time"),
        (business("rule_description: Be kind"), "no judge"),
        (
            business("field_path: amount, operator: before_date, value: 03/04/2027"),
            "does not fit `before_date`",
        ),
        (business("field_path: amount, operator: less_than, value: '1,000'"), "it takes a number"),
        (business("field_path: amount, operator: matches_regex, value: 'a)|(b'"), "bad regular expression"),
        ("rules: []\nbusiness_rules: [{ include: missing.json }]".into(), "cannot read `missing.json`"),
    ] {
        assert!(error(&rest).contains(expected), "{rest}: {}", error(&rest));
    }
}

#[test]
fn what_loads_but_cannot_decide_is_a_warning() {
    for (rules, expected) in [
        ("{ id: a, action: allow, tools: [get_ordr] }", "only through `get_*`"),
        ("{ id: a, action: allow, tools: ['put_*'] }", "matches no tool"),
        (
            "{ id: a, action: allow, tools: [refund] }, { id: d, action: deny, tools: ['*'] }",
            "`d` denies every call",
        ),
        (
            "{ id: a, action: allow, tools: [refund], when: arguments.amount < 5 }, { id: b, action: allow, tools: [refund] }",
            "whatever the condition says",
        ),
    ] {
        let policy: Policy = format!("{CATALOG}rules: [{rules}]").parse().unwrap();
        assert!(
            policy.warnings().iter().any(|warning| summary(warning).contains(expected)),
            "{rules}: {:?}",
            policy.warnings()
        );
    }
}

#[test]
fn the_digest_follows_the_meaning_and_not_the_layout() {
    let digest = |text: &str| text.parse::<Policy>().unwrap().digest().to_owned();
    let plain = digest("tools: { t: {} }\nrules: []\n");
    assert_eq!(digest("\u{feff}# A comment\r\ntools:\r\n  t: {}\r\n\r\nrules: []"), plain);
    assert_ne!(digest("tools: { t: { effect: read } }\nrules: []\n"), plain);
}

#[test]
fn values_mean_what_their_author_wrote() {
    let booth = crate::dry(
        "
screening: false
flow: false
tools: { t: {} }
rules: [{ id: 1, action: ALLOW, tools: [t] }]
business_rules:
  - { rule_id: big, field_path: n, operator: equals, value: 99999999999999999999999 }
  - { rule_id: fine, field_path: m, operator: less_than, value: 0.10000000000000000001 }
  - { rule_id: codes, field_path: 'k.*', operator: in_list, value: [NO, 007] }
",
    );
    let call = br#"{"tool": "t", "arguments": {"n": 99999999999999999999999, "m": 0.1, "k": ["NO", "007"]}}"#;
    assert_eq!(booth.check_json(call).reason, "the rule `1` allows `t`");
}

#[test]
fn a_retention_that_could_be_minutes_or_months_does_not_load() {
    for age in ["6m", "6M"] {
        let error = error(&format!("rules: []\nprivacy: {{ retention: {age} }}"));
        assert!(error.contains("write 6min, or days such as 180d"), "{error}");
    }
    let policy: Policy = format!("{CATALOG}rules: []\nprivacy: {{ retention: 6min }}").parse().unwrap();
    assert_eq!(policy.retention().unwrap().as_mins(), 6);
}
