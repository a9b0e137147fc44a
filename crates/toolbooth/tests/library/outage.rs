//! Failure never approves, and limits are exact under contention.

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
            "CREATE TRIGGER full BEFORE INSERT ON payloads BEGIN SELECT RAISE(ABORT, 'disk full'); END",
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
    let (booth, folder) = durable(POLICY);
    assert_eq!(code(&booth, json!({ "tool": "t" })), "permitted");
    let database = rusqlite::Connection::open(folder.path().join("toolbooth.db")).unwrap();
    database.execute_batch("UPDATE state SET value = randomblob(length(value))").unwrap();
    assert_eq!(code(&booth, json!({ "tool": "t" })), "guard_unavailable");
}

#[test]
fn threads_and_connections_that_start_together_never_overspend_a_limit() {
    let folder = tempfile::tempdir().unwrap();
    let booths = [(); 3].map(|()| Booth::new(POLICY.parse().unwrap(), Store::at(folder.path())));
    let codes: Vec<&str> = std::thread::scope(|scope| {
        let work = |(booth, id)| {
            scope.spawn(move || {
                [(); 8].map(|()| code(booth, json!({ "tool": "t", "principal": { "id": id } })))
            })
        };
        let threads: Vec<_> = booths.iter().cycle().zip(0..9).map(work).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let count = |wanted| codes.iter().filter(|code| **code == wanted).count();
    assert_eq!((count("permitted"), count("limit_exceeded")), (25, 47));
    assert_eq!(booths[0].store().verify().unwrap().records, 72);
}
