//! The log shows any edit, gap, reordering, cut end or rollback.

use std::path::Path;

use proptest::prelude::*;
use serde_json::json;
use toolbooth::store::{self, Filter, Outcome};
use toolbooth::{Booth, Principal, Ruling, Store};

use crate::{check, code, durable, seeded};

const POLICY: &str =
    "{tools: {t: {}}, rules: [{id: small, action: allow, tools: [t], when: arguments.n < 3}]}";

fn filled() -> tempfile::TempDir {
    let (booth, folder) = durable(POLICY);
    (0..6).for_each(|n| drop(check(&booth, json!({ "tool": "t", "arguments": { "n": n } }))));
    folder
}

fn sql(folder: &Path, statements: &str) -> rusqlite::Result<()> {
    rusqlite::Connection::open(folder.join("toolbooth.db"))?.execute_batch(statements)
}

#[test]
fn any_change_to_the_database_fails_verification() {
    assert!(sql(filled().path(), "DELETE FROM records").unwrap_err().to_string().contains("append-only"));
    for change in [
        "UPDATE records SET header = replace(header, 'requires_confirmation', 'approved') WHERE place = 5",
        "UPDATE records SET id = 'other' WHERE place = 2",
        "UPDATE records SET terms = x'' WHERE place = 2",
        "UPDATE records SET time = 0 WHERE place = 2",
        "DELETE FROM records WHERE place = 3",
        "DELETE FROM records WHERE place = 6",
        "DELETE FROM records",
        "UPDATE records SET place = -place WHERE place IN (2, 3); UPDATE records SET place = 5 + place WHERE place < 0",
        "INSERT INTO records SELECT 7, 'new', link, session, time, NULL, terms, replace(header, '\"seq\":6', '\"seq\":7'), NULL, NULL FROM records WHERE place = 6",
        "INSERT INTO records SELECT -7, 'new', link, session, time, NULL, terms, header, NULL, NULL FROM records WHERE place = 6",
        "UPDATE records SET detail = (SELECT detail FROM records WHERE place = 1) WHERE place = 2",
        "UPDATE records SET detail = NULL WHERE place = 2",
        "UPDATE records SET who = NULL, detail = NULL WHERE place = 4",
        "UPDATE chains SET subtrees = zeroblob(length(subtrees))",
        "DELETE FROM chains",
    ] {
        let folder = filled();
        assert_eq!(Store::at(folder.path()).verify().unwrap().records, 6);
        sql(
            folder.path(),
            &format!("DROP TRIGGER records_are_not_changed; DROP TRIGGER records_are_not_removed; {change}"),
        )
        .unwrap();
        assert!(Store::at(folder.path()).verify().is_err(), "{change}");
    }
}

#[test]
fn a_rolled_back_store_is_noticed_and_approves_nothing_until_it_is_accepted() {
    let folder = filled();
    let (database, backup) = (folder.path().join("toolbooth.db"), folder.path().join("backup"));
    let small = || {
        code(
            &Booth::new(POLICY.parse().unwrap(), Store::at(&database)),
            json!({ "tool": "t", "arguments": { "n": 1 } }),
        )
    };
    std::fs::copy(&database, &backup).unwrap();
    assert_eq!(small(), "permitted");
    std::fs::copy(&backup, &database).unwrap();

    let store = Store::at(&database);
    assert!(store.verify().unwrap_err().to_string().contains("rolled back"));
    assert_eq!([small(), small()], ["guard_unavailable"; 2]);
    assert!(store.verify().is_err());
    store.recover("bo").unwrap();
    assert_eq!(small(), "permitted");
    let verified = store.verify().unwrap();
    assert_eq!((verified.recoveries, verified.missed_verdicts), (1, 2));

    std::fs::remove_file(folder.path().join("toolbooth.db.head")).unwrap();
    assert!(store.verify().is_err());
}

#[test]
fn any_change_to_an_export_fails_verification() {
    let folder = filled();
    let store = Store::at(folder.path());
    let key = store.public_key().unwrap().to_string().parse().unwrap();
    for with_detail in [false, true] {
        let mut export = Vec::new();
        store.export(&mut export, with_detail).unwrap();
        let verifies = |export: &[u8]| store::verify_export(export, &key).is_ok();
        assert!(verifies(&export));
        assert!(verifies(String::from_utf8(export.clone()).unwrap().replace('\n', "\r\n").as_bytes()));
        assert!(
            store::verify_export(&export[..], &Store::at(filled().path()).public_key().unwrap()).is_err()
        );

        let lines: Vec<&[u8]> = export.split_inclusive(|byte| *byte == b'\n').collect();
        proptest!(seeded(300), |(at in 0..export.len() - 1, bit in 0..7_u8, line in 0..lines.len(), other in 0..lines.len())| {
            let mut edited = export.clone();
            edited[at] ^= 1 << bit;
            let (mut shorter, mut swapped) = (lines.clone(), lines.clone());
            shorter.remove(line);
            swapped.swap(line, other);
            prop_assert!(!verifies(&edited) && !verifies(&export[..at]) && !verifies(&shorter.concat()));
            prop_assert_eq!(verifies(&swapped.concat()), line == other);
        });
    }
}

#[test]
fn a_permit_without_an_outcome_is_listed_as_unknown() {
    let (booth, _folder) = durable(POLICY);
    let session = booth.session(Principal::new("p"), "s");
    for outcome in [Some(Ok(json!("done"))), Some(Err("no".to_owned())), None] {
        if let (Ruling::Approved(permit), Some(outcome)) = (session.call("t", json!({ "n": 1 })), outcome) {
            assert!(permit.run(|_| outcome).verdict.is_approved());
        }
    }
    let mut outcomes = Vec::new();
    booth
        .store()
        .list(&Filter::default(), |_, outcome| {
            outcomes.extend(outcome);
            Ok(())
        })
        .unwrap();
    assert_eq!(outcomes, [Outcome::Ok, Outcome::Failed, Outcome::Unknown]);
}

#[test]
fn a_store_of_a_newer_format_is_refused_untouched() {
    let folder = filled();
    sql(folder.path(), "PRAGMA user_version = 3").unwrap();
    let bytes = || std::fs::read(folder.path().join("toolbooth.db")).unwrap();
    let before = bytes();
    assert!(Store::at(folder.path()).ensure().unwrap_err().to_string().contains("upgrade toolbooth"));
    assert!(bytes() == before);
}

#[cfg(unix)]
#[test]
fn every_file_is_private_to_its_owner() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("new");
    let store = Store::at(folder.join("log.db"));
    store.ensure().unwrap();
    let files: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([folder]).collect();
    assert!(files.len() >= 6, "{files:?}");
    files
        .iter()
        .for_each(|file| assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}"));
}
