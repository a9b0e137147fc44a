//! On PostgreSQL, writers append to chains of their own, and none can be dropped or cut short unnoticed.

use serde_json::json;
use toolbooth::store::{self, Filter, Selection};

use super::Site;
use crate::code;

const UNGUARD: &str = "ALTER TABLE records DISABLE TRIGGER records_are_append_only;";

/// Writes two records to each of chains 1, 2 and 0, the last while the chains below each are taken.
fn with_three_chains() -> Option<Site> {
    let site = Site::postgres()?;
    let (node, mut rival) = (site.node(), site.client());
    node.store().ensure().unwrap();
    for (chain, principal) in [(1, "ann"), (2, "bob"), (0, "cy")] {
        let class = i32::from_be_bytes(*b"tlbo");
        let take = format!(
            "SELECT pg_advisory_unlock_all(); SELECT pg_advisory_lock({class}, n) FROM generate_series(0, {chain} - 1) AS n"
        );
        rival.batch_execute(&take).unwrap();
        let call = || code(&node, json!({ "tool": "look", "principal": { "id": principal } }));
        assert_eq!([call(), call()], ["permitted"; 2]);
    }
    Some(site)
}

#[test]
fn the_chains_read_verify_and_export_as_one_log() {
    let Some(site) = with_three_chains() else { return };
    let store = site.store();
    let page = store.search(&Filter::default(), None).unwrap();
    assert_eq!(
        page.records.iter().map(|(record, _)| record.header.chain).collect::<Vec<_>>(),
        [0, 0, 2, 2, 1, 1]
    );
    store.erase(&Selection::Subject("bob".into()), None, false).unwrap();
    let verified = store.verify().unwrap();
    assert_eq!((verified.records, verified.chains), (7, 3));

    let (mut export, key) = (Vec::new(), store.public_key().unwrap());
    store.export(&mut export, true).unwrap();
    assert_eq!(store::verify_export(&export[..], &key).unwrap().records, 7);
    let lines: Vec<&[u8]> = export.split_inclusive(|byte| *byte == b'\n').collect();
    for chain in [0..4, 4..7, 7..10] {
        let mut rest = lines.clone();
        rest.drain(chain);
        assert!(store::verify_export(&rest.concat()[..], &key).is_err());
    }
}

#[test]
fn a_missing_chain_is_noticed_even_with_no_head() {
    for chain in 1..3 {
        let Some(site) = with_three_chains() else { return };
        site.sql(&format!("{UNGUARD} DELETE FROM records WHERE place >> 40 = {chain}; DELETE FROM chains WHERE chain = {chain}"));
        let auditor = site.on_another_machine();
        let error = auditor.store().verify().unwrap_err().to_string();
        assert!(error.contains(&format!("chain {chain} of the log is missing")), "{error}");
        assert_eq!(code(&auditor.node(), json!({ "tool": "look" })), "guard_unavailable");
    }
}

#[test]
fn a_rollback_of_all_chains_is_noticed_by_the_head_and_one_recovery_serves_every_machine() {
    let Some(site) = with_three_chains() else { return };
    let other = site.on_another_machine();
    let nodes = [site.node(), other.node()];
    let codes = || nodes.each_ref().map(|node| code(node, json!({ "tool": "look" })));
    site.sql("CREATE TABLE old_chains AS TABLE chains");
    assert_eq!(codes(), ["permitted"; 2]);
    site.sql(&format!("{UNGUARD} DELETE FROM records WHERE place IN (3, 4); DELETE FROM chains; INSERT INTO chains TABLE old_chains"));
    assert_eq!(codes(), ["guard_unavailable"; 2]);
    assert!(site.store().verify().unwrap_err().to_string().contains("rolled back"));
    site.store().recover("alice").unwrap();
    assert_eq!(codes(), ["permitted"; 2]);
    let verified = other.store().verify().unwrap();
    assert_eq!((verified.recoveries, verified.missed_verdicts), (1, 2));
}

#[test]
fn a_connection_that_was_closed_while_idle_costs_no_verdict() {
    let Some(site) = Site::postgres() else { return };
    let node = site.node();
    for round in 1..4 {
        assert_eq!(code(&node, json!({ "tool": "look" })), "permitted");
        assert_eq!(node.store().health().unwrap().records, round);
        site.sql("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'toolbooth'");
    }
}
