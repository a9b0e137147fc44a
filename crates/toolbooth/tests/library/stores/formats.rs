//! Stores of released formats open whole, those of later ones are refused, and a store can move.

use serde_json::{Value, json};
use toolbooth::store::{self, Filter, Selection};
use toolbooth::{Answer, Booth};

use super::{Site, on_each_database};
use crate::code;

/// What `fixtures/make.sh` made with a released version.
struct Fixture {
    sql: &'static str,
    key: &'static str,
    head: &'static str,
    export: &'static str,
    records: u64,
    sessions: usize,
}

macro_rules! fixture {
    ($folder:literal, records: $records:literal, sessions: $sessions:literal) => {
        Fixture {
            sql: include_str!(concat!("../../fixtures/", $folder, "/store.sql")),
            key: include_str!(concat!("../../fixtures/", $folder, "/key.txt")),
            head: include_str!(concat!("../../fixtures/", $folder, "/head.txt")),
            export: include_str!(concat!("../../fixtures/", $folder, "/export.jsonl")),
            records: $records,
            sessions: $sessions,
        }
    };
}

const FORMAT_1: Fixture = fixture!("format-1", records: 10, sessions: 3);
const FORMAT_2: Fixture = fixture!("format-2", records: 13, sessions: 4);

impl Fixture {
    fn site(&self) -> Site {
        let site = Site::sqlite();
        site.sql(self.sql);
        std::fs::write(site.keys.path().join("toolbooth.db.key"), self.key).unwrap();
        std::fs::write(site.keys.path().join("toolbooth.db.head"), self.head).unwrap();
        site
    }
}

fn booth_on(site: &Site) -> Booth {
    Booth::new(include_str!("../../fixtures/policy.yaml").parse().unwrap(), site.store())
}

/// What the fixture's log, limit, sessions and tickets must still do.
fn goes_on_from(fixture: &Fixture, site: &Site) {
    let booth = booth_on(site);
    let store = booth.store();
    let mut export = Vec::new();
    store.export(&mut export, false).unwrap();
    assert_eq!(String::from_utf8(export).unwrap(), fixture.export);
    let verified = store::verify_export(fixture.export.as_bytes(), &store.public_key().unwrap()).unwrap();
    assert_eq!(verified.records, fixture.records);
    let in_a = Filter { session: Some("a".into()), ..Filter::default() };
    assert_eq!(store.search(&in_a, None).unwrap().records.len(), 4);
    assert_eq!(store.sessions().unwrap().len(), fixture.sessions);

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
fn each_format_keeps_its_log_limits_sessions_and_tickets_when_nodes_open_it_together() {
    for fixture in [FORMAT_1, FORMAT_2] {
        let site = fixture.site();
        std::thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| site.store().ensure().unwrap())));
        });
        goes_on_from(&fixture, &site);
    }
}

#[test]
fn format_2_keeps_its_placeholders_and_api_keys() {
    let site = FORMAT_2.site();
    let booth = booth_on(&site);
    let (card, placeholder) =
        ("4111 1111 1111 1111", include_str!("../../fixtures/format-2/placeholder.txt").trim());
    let in_d = |mut event: Value| {
        event["session"] = "d".into();
        crate::check(&booth, event)
    };
    let mail = in_d(json!({ "tool": "mail", "arguments": { "to": placeholder } }));
    assert_eq!(mail.arguments, Some(json!({ "to": card })));
    let again = in_d(json!({ "type": "result", "tool": "page", "content": card }));
    assert_eq!(again.content, Some(json!(placeholder)));

    let keys = booth.store().documents::<Value>("api-key").unwrap();
    assert_eq!(keys.iter().map(|(_, kept)| &kept["key"]["name"]).collect::<Vec<_>>(), ["app"]);
}

#[test]
fn a_migration_does_not_make_an_edited_log_verify() {
    let site = FORMAT_1.site();
    site.sql("UPDATE payloads SET detail = NULL WHERE seq = 2");
    assert!(site.store().verify().unwrap_err().to_string().contains("record 2"));
}

#[test]
fn a_store_moves_to_postgres_whole_and_the_old_one_approves_nothing() {
    for fixture in [FORMAT_1, FORMAT_2] {
        let (old, Some(new)) = (fixture.site(), Site::postgres()) else { return };
        let running = old.node();
        running.store().ensure().unwrap();
        assert_eq!(old.store().migrate_to(&new.store()).unwrap().records, fixture.records);
        assert!(crate::check(&running, json!({ "tool": "look" })).reason.contains("moved to PostgreSQL"));
        assert_eq!(old.store().verify().unwrap().records, fixture.records);
        goes_on_from(&fixture, &new);

        let other = fixture.site();
        let refusal = other.store().migrate_to(&new.store()).unwrap_err();
        assert!(refusal.to_string().contains("has a store already"));
        assert_eq!(code(&other.node(), json!({ "tool": "look" })), "permitted");
    }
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
