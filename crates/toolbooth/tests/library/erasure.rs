//! Erasing a person, and what has grown old.

use serde_json::{Value, json};
use toolbooth::store::Selection;
use toolbooth::{Booth, Store};

use crate::{check, code, durable};

const POLICY: &str = "
justification: optional
tools:
  find: { effect: read, trusted: true }
  get: { effect: read, access_level: pii, subject: id, trusted: true }
  page: { effect: read }
  mail: { targets: [to], accepts_pii: [to] }
  note: {}
  after: {}
rules:
  - { id: all, action: allow, tools: [find, get, page, mail, after] }
  - { id: a, action: deny, tools: [after], when: \"session.calls.exists(c, c.tool == 'get' && c.arguments.id == 'c1')\" }
";

fn run(booth: &Booth, tool: &str, arguments: Value, content: Value) {
    assert_eq!(
        code(
            booth,
            json!({ "tool": tool, "arguments": arguments, "call_id": arguments.to_string().len() * 100 + content.to_string().len() })
        ),
        "permitted"
    );
    assert_eq!(code(booth, json!({ "type": "result", "tool": tool, "content": content })), "permitted");
}

fn everything(store: &Store) -> String {
    let mut export = Vec::new();
    store.export(&mut export, true).unwrap();
    String::from_utf8(export).unwrap() + &serde_json::to_string(&store.tickets(false).unwrap()).unwrap()
}

#[test]
fn a_subject_goes_from_records_tickets_and_state_while_others_stay() {
    let (booth, _folder) = durable(POLICY);
    assert_eq!(
        code(&booth, json!({ "type": "input", "text": "The lady from the bakery wants her mail sent on." })),
        "permitted"
    );
    run(&booth, "find", json!({ "email": "bo@mail.example" }), json!("c1"));
    run(&booth, "get", json!({ "id": "c1" }), json!({ "name": "Bo Lind", "email": "bo@mail.example" }));
    run(&booth, "get", json!({ "id": "c2" }), json!({ "name": "Cy Marsh" }));
    run(&booth, "page", json!({ "title": "opening hours" }), json!("From nine to five."));
    let ticket = check(&booth, json!({ "tool": "note", "arguments": { "text": "Bo Lind called" } }))
        .approval_id
        .unwrap();
    let note =
        toolbooth::Answer { note: Some("Fine for Bo Lind".into()), ..toolbooth::Answer::approve("lead") };
    booth.store().answer(&ticket, note).unwrap();

    let mut tools = Vec::new();
    booth
        .store()
        .records_of("C1", |record| {
            tools.extend(record.who.unwrap().tool);
            Ok(())
        })
        .unwrap();
    assert_eq!(tools, ["find", "find", "get", "get", "note", "note"]);
    let before = everything(booth.store());
    assert_eq!(booth.store().erase(&Selection::Subject("c1".into()), Some("dpo"), true).unwrap().records, 7);
    assert_eq!(everything(booth.store()), before);
    booth.store().erase(&Selection::Subject("c1".into()), Some("dpo"), false).unwrap();

    let after = everything(booth.store());
    for gone in ["Bo Lind", "bo@mail.example", "bakery", "\"c1\""] {
        assert!(before.contains(gone) && !after.contains(gone), "{gone}");
    }
    assert!(after.contains("Cy Marsh") && after.contains("opening hours"));
    assert_eq!(booth.store().verify().unwrap().erasures, 1);
    // What the session has forgotten loosens nothing.
    assert_eq!(code(&booth, json!({ "tool": "after" })), "rule_error");
    assert_eq!(
        code(&booth, json!({ "tool": "mail", "arguments": { "to": "spy@evil.example" } })),
        "untrusted_flow"
    );
    assert_eq!(
        code(&booth, json!({ "tool": "note", "arguments": { "text": "Bo Lind called" } })),
        "not_covered"
    );
}

#[test]
fn a_principal_can_be_the_subject() {
    let (booth, _folder) = durable(POLICY);
    for id in ["dee", "eli"] {
        assert_eq!(code(&booth, json!({ "tool": "note", "principal": { "id": id } })), "not_covered");
    }
    booth.store().erase(&Selection::Subject("dee".into()), None, false).unwrap();
    let after =
        everything(booth.store()) + &serde_json::to_string(&booth.store().sessions().unwrap()).unwrap();
    assert!(!after.contains("\"dee\"") && after.contains("\"eli\""));
}

#[test]
fn contents_go_when_their_retention_is_over() {
    let (booth, folder) = durable(&format!("privacy: {{ retention: 30d }}{POLICY}"));
    for title in ["old title", "new title"] {
        assert_eq!(code(&booth, json!({ "tool": "note", "arguments": { "title": title } })), "not_covered");
    }
    let database = rusqlite::Connection::open(folder.path().join("toolbooth.db")).unwrap();
    database
        .execute_batch("UPDATE records SET keep_until = keep_until - 31 * 86400 WHERE place = 1")
        .unwrap();
    let store = Store::at(folder.path());
    store.ensure().unwrap();
    let kept = everything(&store);
    assert!(!kept.contains("old title") && kept.contains("new title"));
    assert_eq!(store.verify().unwrap().erasures, 1);
}
