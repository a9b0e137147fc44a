//! Keys, and what ends with time.

use serde_json::json;
use toolbooth::store::{self, Keep};

use super::{Site, on_each_database};
use crate::{check, code};

#[test]
fn after_a_rotation_running_nodes_go_on_and_all_that_was_stored_stands() {
    on_each_database(|site| {
        let (node, store) = (site.node(), site.store());
        let call = |id| code(&node, json!({ "tool": "pay", "call_id": id }));
        assert_eq!(call(1), "permitted");
        node.store().put_document("kind", "key", &1, &Keep::default()).unwrap();
        let (old, old_file) =
            (store.public_key().unwrap(), std::fs::read(store.key_file().unwrap()).unwrap());
        let added = store.add_key().unwrap();
        assert_eq!((call(2), store.public_key().unwrap()), ("permitted", old.clone()));
        assert_eq!(store.rotate_key("alice").unwrap(), added);

        assert_eq!([call(1), call(3)], ["duplicate_call", "permitted"]);
        assert_eq!(node.store().document("kind", "key").unwrap(), Some(1));
        let mut export = Vec::new();
        node.store().export(&mut export, true).unwrap();
        assert_eq!(store::verify_export(&export[..], &added).unwrap().records, 5);
        assert!(store::verify_export(&export[..], &old).is_err());

        std::fs::write(store.key_file().unwrap(), old_file).unwrap();
        assert_eq!(code(&site.node(), json!({ "tool": "pay" })), "guard_unavailable");
    });
}

#[test]
fn a_machine_without_the_key_makes_none_and_approves_nothing_until_it_has_it() {
    let Some(site) = Site::postgres() else { return };
    site.store().ensure().unwrap();
    assert!(site.store().rotate_key("alice").unwrap_err().to_string().contains("add-key"));
    let other = Site { location: site.location.clone(), keys: tempfile::tempdir().unwrap() };
    let node = other.node();
    assert!(check(&node, json!({ "tool": "pay" })).reason.contains("every node needs the same"));
    assert!(!node.store().key_file().unwrap().exists() && node.store().health().is_err());
    site.give_key_to(&other);
    assert_eq!(node.store().health().unwrap().records, 1);
    assert_eq!(code(&node, json!({ "tool": "pay" })), "permitted");
}

#[test]
fn a_sweep_drops_ended_sessions_with_their_documents_and_expired_contents() {
    on_each_database(|site| {
        let node = site.node();
        let owner = store::Owner { principal: "p".into(), session: None };
        let id = check(&node, json!({ "tool": "note", "principal": { "id": "p" } })).id;
        node.store().put_document("memo", "key", &1, &Keep::with_session(owner)).unwrap();
        site.sql("UPDATE sessions SET ends_by = 1; UPDATE records SET keep_until = 1");
        node.store().ensure().unwrap();
        assert!(node.store().sessions().unwrap().is_empty());
        assert_eq!(node.store().document::<u32>("memo", "key").unwrap(), None);
        assert!(
            node.store().record(&id).unwrap().0.who.is_none()
                && node.store().tickets(true).unwrap().is_empty()
        );
        assert_eq!(node.store().verify().unwrap().erasures, 1);
    });
}
