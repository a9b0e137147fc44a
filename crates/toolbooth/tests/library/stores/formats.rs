//! Stores of earlier formats open whole, those of later ones are refused, and a store can move.

use serde_json::json;
use toolbooth::store::{self, Filter, Selection};
use toolbooth::{Answer, Booth};

use super::{Site, on_each_database};
use crate::code;

fn of_format_1() -> Site {
    let site = Site::sqlite();
    site.sql(include_str!("../../fixtures/format-1/store.sql"));
    let write = |name, text| std::fs::write(site.keys.path().join(name), text).unwrap();
    write("toolbooth.db.key", include_str!("../../fixtures/format-1/key.txt"));
    write("toolbooth.db.head", include_str!("../../fixtures/format-1/head.txt"));
    site
}

/// What the fixture's log, limit, sessions and tickets must still do.
fn goes_on_from_the_fixture(site: &Site) {
    let booth =
        Booth::new(include_str!("../../fixtures/format-1/policy.yaml").parse().unwrap(), site.store());
    let (store, old_export) = (booth.store(), include_str!("../../fixtures/format-1/export.jsonl"));
    let mut export = Vec::new();
    store.export(&mut export, false).unwrap();
    assert_eq!(String::from_utf8(export).unwrap(), old_export);
    assert_eq!(
        store::verify_export(old_export.as_bytes(), &store.public_key().unwrap()).unwrap().records,
        10
    );
    let in_a = Filter { session: Some("a".into()), ..Filter::default() };
    assert_eq!(store.search(&in_a, None).unwrap().records.len(), 4);
    assert_eq!(store.sessions().unwrap().len(), 3);

    let note = |text| code(&booth, json!({ "session": "c", "tool": "note", "arguments": { "text": text } }));
    let waiting = store.tickets(true).unwrap().pop().unwrap();
    store.answer(&waiting.id, Answer::deny("lead")).unwrap();
    assert_eq!(
        [note("approved"), note("approved"), note("waiting")],
        ["human_approved", "not_covered", "human_denied"]
    );
    assert_eq!(code(&booth, json!({ "session": "a", "tool": "pay", "call_id": "first" })), "duplicate_call");
    let mail = json!({ "session": "a", "tool": "mail", "arguments": { "to": "spy@evil.example" } });
    assert_eq!(code(&booth, mail), "untrusted_flow");
    assert_eq!([(); 2].map(|()| code(&booth, json!({ "tool": "pay" }))), ["permitted", "limit_exceeded"]);
    assert!(store.erase(&Selection::Subject("spy@evil.example".into()), None, false).unwrap().records > 1);
    assert_eq!(store.verify().unwrap().erasures, 2);
}

#[test]
fn format_1_keeps_its_log_limits_sessions_and_tickets_when_nodes_open_it_together() {
    let site = of_format_1();
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| site.store().ensure().unwrap()))));
    goes_on_from_the_fixture(&site);
}

#[test]
fn a_migration_does_not_make_an_edited_log_verify() {
    let site = of_format_1();
    site.sql("UPDATE payloads SET detail = NULL WHERE seq = 2");
    assert!(site.store().verify().unwrap_err().to_string().contains("record 2"));
}

#[test]
fn a_store_moves_to_postgres_whole_and_the_old_one_approves_nothing() {
    let (old, Some(new)) = (of_format_1(), Site::postgres()) else { return };
    let running = old.node();
    running.store().ensure().unwrap();
    assert_eq!(old.store().migrate_to(&new.store()).unwrap().records, 10);
    assert!(crate::check(&running, json!({ "tool": "look" })).reason.contains("moved to PostgreSQL"));
    assert_eq!(old.store().verify().unwrap().records, 10);
    goes_on_from_the_fixture(&new);

    let other = of_format_1();
    assert!(other.store().migrate_to(&new.store()).unwrap_err().to_string().contains("has a store already"));
    assert_eq!(code(&other.node(), json!({ "tool": "look" })), "permitted");
}

#[test]
fn a_newer_format_is_refused() {
    on_each_database(|site| {
        site.store().ensure().unwrap();
        let is_file = site.store().path().is_some();
        site.sql(if is_file {
            "PRAGMA user_version = 3"
        } else {
            "UPDATE meta SET value = 3 WHERE name = 'format'"
        });
        let verdict = crate::check(&site.node(), json!({ "tool": "look" }));
        assert!(!verdict.is_approved() && verdict.reason.contains("upgrade toolbooth"), "{}", verdict.reason);
    });
}
