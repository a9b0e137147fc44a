//! Failure never approves.

use serde_json::json;
use toolbooth::{Booth, Store};

use crate::{check, code, durable};

const POLICY: &str = "{tools: {t: {}}, rules: [{id: all, action: allow, tools: [t]}], limits: [{id: l, per: global, max: 25}]}";

#[test]
fn a_record_that_cannot_be_written_denies_spends_nothing_and_is_logged_as_a_gap() {
    let (booth, folder) = durable(POLICY);
    assert_eq!(code(&booth, json!({ "tool": "t" })), "permitted");
    let database = rusqlite::Connection::open(folder.path().join("toolbooth.db")).unwrap();
    database
        .execute_batch(
            "CREATE TRIGGER full BEFORE INSERT ON records BEGIN SELECT RAISE(ABORT, 'disk full'); END",
        )
        .unwrap();
    assert_eq!(code(&booth, json!({ "tool": "t", "call_id": "k" })), "guard_unavailable");
    let result = check(&booth, json!({ "type": "result", "tool": "t", "content": "secret" }));
    assert_eq!(result.content, Some(result.message.into()));

    database.execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(code(&booth, json!({ "tool": "t", "call_id": "k" })), "permitted");
    let verified = booth.store().verify().unwrap();
    assert_eq!((verified.records, verified.missed_verdicts), (3, 2));
}

#[test]
fn a_file_that_is_no_store_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "someone's notes, long enough to be taken for a database header".repeat(9))
        .unwrap();
    let verdict = check(
        &Booth::new(POLICY.parse().unwrap(), Store::with_keys_in(&file, tempfile::tempdir().unwrap())),
        json!({ "tool": "t" }),
    );
    assert!(verdict.reason.contains("not a toolbooth store") && !verdict.is_approved(), "{}", verdict.reason);
    assert!(std::fs::read_to_string(&file).unwrap().starts_with("someone's notes"));
    std::fs::remove_file(file.path().with_added_extension("gaps")).unwrap();
}

#[test]
fn altered_state_denies() {
    for change in
        ["state SET value = randomblob(length(value))", "sessions SET recent = randomblob(length(recent))"]
    {
        let (booth, folder) = durable(POLICY);
        assert_eq!(code(&booth, json!({ "tool": "t" })), "permitted");
        let database = rusqlite::Connection::open(folder.path().join("toolbooth.db")).unwrap();
        database.execute_batch(&format!("UPDATE {change}")).unwrap();
        assert_eq!(code(&booth, json!({ "tool": "t" })), "guard_unavailable");
        assert_eq!(booth.store().verify().unwrap().records, 2);
    }
}

#[test]
fn every_denial_of_a_long_outage_is_logged_once() {
    let (booth, folder) = durable(POLICY);
    booth.store().ensure().unwrap();
    let database = rusqlite::Connection::open(folder.path().join("toolbooth.db")).unwrap();
    database
        .execute_batch("CREATE TRIGGER full BEFORE INSERT ON records BEGIN SELECT RAISE(ABORT, 'full'); END")
        .unwrap();
    let unreadable = || toolbooth::store::Entry::Refused {
        policy: booth.policy().clone(),
        code: toolbooth::ReasonCode::InvalidEvent,
        reason: String::new(),
        sent: String::new(),
    };
    (0..5).for_each(|_| drop(booth.store().commit(std::iter::repeat_with(unreadable).take(500).collect())));
    assert!(booth.store().health().is_err());

    database.execute_batch("DROP TRIGGER full").unwrap();
    (0..4).for_each(|_| assert_eq!(code(&booth, json!({ "tool": "t" })), "permitted"));
    let verified = booth.store().verify().unwrap();
    assert_eq!((verified.missed_verdicts, verified.records), (2_500, 4 + 3));
}

#[test]
fn an_event_of_too_many_values_is_refused_before_they_fill_the_memory() {
    let zeros = "0,".repeat(4_100_000);
    let parse = |content: String| {
        toolbooth::Event::parse(
            format!(r#"{{"type": "result", "tool": "t", "content": {content}}}"#).as_bytes(),
        )
    };
    assert!(parse(format!(r#"["\\", {zeros} 0]"#)).unwrap_err().0.contains("4 million values"));
    assert!(parse(format!(r#""\"{zeros}""#)).is_ok());
}
