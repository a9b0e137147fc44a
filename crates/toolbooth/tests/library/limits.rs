//! Limits across a change of policy, which a file of cases cannot make.

use serde_json::json;

use crate::{code, dry};

#[test]
fn what_was_counted_before_a_limit_had_a_window_leaves_after_one() {
    let policy = |window| {
        format!(
            "{{tools: {{t: {{}}}}, rules: [{{id: r, action: allow, tools: [t]}}], limits: [{{id: l, max: 1{window}}}]}}"
        )
    };
    let at = |time| json!({ "tool": "t", "time": format!("2027-01-04T{time}:00Z") });
    let before = dry(&policy(""));
    assert_eq!(code(&before, at("08:00")), "permitted");
    let after = before.with_policy(policy(", window: 1h").parse().unwrap());
    assert_eq!(
        ["10:00", "10:59", "11:00", "11:01"].map(|time| code(&after, at(time))),
        ["limit_exceeded", "limit_exceeded", "permitted", "limit_exceeded"]
    );
}
