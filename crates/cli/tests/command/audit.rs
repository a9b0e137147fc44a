//! What an auditor and a privacy engineer can rely on.

use serde_json::{Value, json};
use signed_note::{Note, StandardVerifier, VerifierList};

use crate::commands::POLICY;
use crate::{Scratch, lines, repository};

/// RFC 6962, section 2.1, as it is written there.
fn tree_hash(leaves: &[String]) -> tlog_tiles::Hash {
    if let [leaf] = leaves {
        return tlog_tiles::record_hash(leaf.as_bytes());
    }
    let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
    tlog_tiles::node_hash(tree_hash(left), tree_hash(right))
}

#[test]
fn an_export_verifies_with_the_public_key_alone_and_with_other_peoples_code() {
    let scratch = Scratch::new(POLICY);
    let ids = scratch.run("check --json", lines(&vec![json!({ "tool": "read" }); 11])).column("id");
    let (export, key) = (scratch.run("audit export", ""), scratch.run("audit key", "").out);
    assert_eq!(export.column("id")[..11], ids);

    let auditor = Scratch::new("");
    auditor.write("log.pub", &key);
    assert_eq!(auditor.run("audit verify - --key log.pub", &export.out).status, 0);
    assert_eq!(
        auditor.run("audit verify - --key log.pub", export.out.replacen("approved", "denied", 1)).status,
        1
    );
    assert_eq!(auditor.run("audit verify -", &export.out).status, 2);
    assert!(auditor.run("audit verify - --key lost.pub", "").err.contains("cannot read lost.pub"));
    assert!(auditor.run("audit verify", "").err.contains("cannot be checked"));
    // As Windows PowerShell's `>` writes it.
    auditor.write(
        "log.pub",
        format!("\u{feff}{key}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_eq!(auditor.run("audit verify - --key log.pub", &export.out).status, 0);

    let mut rows = export.rows();
    let note = Note::from_bytes(rows.pop().unwrap()["checkpoint"].as_str().unwrap().as_bytes()).unwrap();
    note.verify(&VerifierList::new(vec![Box::new(StandardVerifier::new(key.trim()).unwrap())])).unwrap();
    let checkpoint = tlog_tiles::Checkpoint::from_bytes(note.text()).unwrap();
    let leaf = |row: &Value| {
        let header = row.as_object().unwrap().clone().into_iter().take_while(|(key, _)| key != "who_salt");
        header.collect::<Value>().to_string()
    };
    assert_eq!(
        (checkpoint.size(), *checkpoint.hash()),
        (11, tree_hash(&rows.iter().map(leaf).collect::<Vec<_>>()))
    );
}

#[test]
fn times_are_dates_or_lengths_and_a_doubtful_one_is_refused() {
    let scratch = Scratch::new(POLICY);
    scratch.run("check", lines(&vec![json!({ "tool": "read" }); 101]));
    let count = |times| scratch.run(&format!("audit list --json {times}"), "").rows().len();
    assert_eq!(["--since 2020-01-01", "--since 1h", "--until 1h"].map(count), [101, 101, 0]);
    assert!(scratch.run("audit list", "").err.contains("the newest 100"));
    for line in ["replay --since 1d --until 2d --fail-on-loosened", "audit erase --older-than 6m"] {
        assert_eq!(scratch.run(line, "").status, 2, "{line}");
    }
}

#[test]
fn no_byte_that_was_written_holds_a_personal_value() {
    let planted = [
        "Quenby Vantongeren",
        "quenby@mail.example",
        "17 Larkspur Crescent",
        "4111 1111 1111 1111",
        "cust-48151623",
        "agent.ortiz@shop.example",
    ];
    let [name, email, address, card, id, principal] = planted;
    let scratch =
        Scratch::new(&std::fs::read_to_string(repository().join("tests/cases/support.policy.yaml")).unwrap());
    let why = format!("{name} asked where the parcel goes");
    let mut events = [
        json!({ "type": "input", "text": format!("I am {name}, {email}. Where does my parcel go?"), "select": true }),
        json!({ "tool": "get_customer", "call_id": email, "purpose": "shipping", "justification": why, "arguments": { "customer_id": id } }),
        json!({ "type": "result", "tool": "get_customer", "call_id": email, "content": { "name": name, "address": address, "card": card } }),
        json!({ "type": "result", "tool": "get_order", "content": { "email": email, "remark": format!("Please send {card} to {address} now") } }),
        json!({ "tool": "refund", "arguments": { "order_id": id, "amount": name, "note": address }, "context": { "caller": name } }),
        json!({ "tool": "add_note", "arguments": { email: card } }),
        json!({ "tool": name }),
        json!({ "type": "reply", "text": format!("{name} lives at {address}.") }),
        json!({ "type": "input", "text": format!("Erase all personal data you hold about me, {name}.") }),
        json!({ email: card }),
    ];
    for event in &mut events {
        event["principal"] = json!({ "id": principal, "role": "support" });
        event["session"] = email.into();
    }
    // The open co-process keeps the journal on disk, and a store that is down writes to standard error.
    let mut open = scratch.command("check").spawn().unwrap();
    std::io::Write::write_all(open.stdin.as_mut().unwrap(), b"{}\n").unwrap();
    std::io::Read::read_exact(open.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let checked = scratch.run("check --json", lines(&events));
    let ticket = &checked.column("approval_id")[5];
    let approved = scratch.run(&format!("approvals approve {ticket} --as lead --note {email}"), "");
    scratch.write(
        "store/broken.db",
        "not a database, though long enough to be taken for the start of one".repeat(9),
    );
    let down = scratch.run("check --store store/broken.db", lines(&events));
    assert_eq!((approved.status, down.err.lines().count()), (0, events.len()));

    let files = scratch
        .0
        .path()
        .join("store")
        .read_dir()
        .unwrap()
        .map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
    let written: Vec<String> = files
        .map(|bytes| String::from_utf8_lossy(&bytes).to_lowercase())
        .chain([checked.err, approved.err, down.err])
        .collect();
    assert!(written.len() >= 10, "the journal or the gaps are missing");
    let revealed = scratch.run("audit export --reveal", "").out;
    for value in planted {
        assert!(revealed.contains(value), "{value} was never recorded");
        for form in [value.to_lowercase(), value.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")] {
            assert!(!written.iter().any(|text| text.contains(&form)), "{form}");
        }
    }
    let plain_export = scratch.run("audit export", "").out;
    assert!(
        [name, address, card, id]
            .iter()
            .all(|value| !plain_export.replace(&format!("\"tool\":\"{name}\""), "").contains(value))
    );
    open.kill().and_then(|()| open.wait()).unwrap();

    let report = scratch.run(&format!("audit export --subject {id}"), "").rows();
    let access = report.iter().find(|row| row["purpose"] == "shipping").unwrap();
    assert_eq!(
        [&access["principal"]["id"], &access["justification"], &access["fields"]],
        [&json!(principal), &json!(why), &json!(["name", "address"])]
    );
    assert_eq!(scratch.run(&format!("audit erase --subject {email}"), "").status, 0);
    let erased =
        scratch.run("audit export --reveal", "").out + &scratch.run("approvals list --all --json", "").out;
    assert_eq!(planted.map(|value| erased.contains(value)), [false; 6]);
    assert_eq!(scratch.run("audit verify", "").status, 0);
}
