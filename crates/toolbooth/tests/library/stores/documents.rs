//! Documents and administrative records.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use toolbooth::store::{Action, Error, Filter, Keep, Kind, Owner, Selection};

use super::{on_each_database, on_each_store};
use crate::check;

#[test]
fn documents_are_put_listed_expired_and_deleted() {
    on_each_store(|booth| {
        let store = booth.store();
        assert_eq!(store.document::<u32>("kind", "b").unwrap(), None);
        let hour = SignedDuration::from_hours(1);
        for (key, keep) in [("b", Keep::default()), ("a\0\n", Keep::until(Timestamp::now() + hour))] {
            store.put_document("kind", key, &1, &keep).unwrap();
        }
        store.put_document("kind", "old", &1, &Keep::until(Timestamp::now() - hour)).unwrap();
        store.put_document("kind", "b", &2, &Keep::default()).unwrap();
        store.put_document("other", "b", &3, &Keep::default()).unwrap();
        assert_eq!(store.documents::<u32>("kind").unwrap(), [("a\0\n".to_owned(), 1), ("b".to_owned(), 2)]);
        assert_eq!(
            ["b", "b", "old"].map(|key| store.delete_document("kind", key).unwrap()),
            [true, false, false]
        );
        assert_eq!(store.document("other", "b").unwrap(), Some(3));
    });
}

#[test]
fn an_edit_sees_its_changes_and_leaves_none_if_it_fails() {
    on_each_store(|booth| {
        let failed = booth.store().edit(|edit| {
            edit.put("kind", "key", "value", &Keep::default())?;
            edit.log(Action::new("key_created"))?;
            assert_eq!(edit.list::<String>("kind")?.len(), 1);
            Err::<(), _>(Error::BadRequest("no".into()))
        });
        assert!(failed.is_err() && booth.store().documents::<String>("kind").unwrap().is_empty());
        assert_eq!(booth.store().verify().map_or(0, |verified| verified.records), 0);
    });
}

#[test]
fn edits_from_many_nodes_lose_no_update() {
    on_each_database(|site| {
        let count = || {
            let store = site.store();
            for _ in 0..10 {
                let add = |edit: &mut toolbooth::store::Edit<'_>| {
                    let count = edit.get::<u32>("counter", "key")?.unwrap_or(0);
                    edit.put("counter", "key", &(count + 1), &Keep::default())
                };
                store.edit(add).unwrap();
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(count))));
        assert_eq!(site.store().document("counter", "key").unwrap(), Some(40));
    });
}

#[test]
fn a_sessions_documents_and_the_actions_on_its_records_are_erased_with_its_subject() {
    on_each_database(|site| {
        let booth = site.node();
        let store = booth.store();
        let mut records = Vec::new();
        for name in ["c1", "c2"] {
            let owner = Owner { principal: "p".into(), session: Some(name.replace('c', "about-")) };
            store.put_document("memo", name, "text", &Keep::with_session(owner.clone())).unwrap();
            let call = json!({ "principal": { "id": "p" }, "session": owner.session, "tool": "get", "arguments": { "id": name } });
            let id = check(&booth, call).id;
            records.push(
                store.log(Action::new("revealed").by("lead").about(&id).note("why", "a complaint")).unwrap(),
            );
            assert_eq!(store.record(&id).unwrap().2[0].header.kind, Kind::Admin);
        }
        assert_eq!(store.documents::<String>("memo").unwrap().len(), 2);
        store.erase(&Selection::Subject("c1".into()), None, false).unwrap();
        assert_eq!(store.documents::<String>("memo").unwrap(), [("c2".to_owned(), "text".to_owned())]);
        let has_notes = records.iter().map(|id| store.record(id).unwrap().0.detail.is_some());
        assert_eq!(has_notes.collect::<Vec<_>>(), [false, true]);
        let reveals = Filter { action: Some("revealed".into()), ..Filter::default() };
        assert_eq!(store.search(&reveals, None).unwrap().records.len(), 2);
        store.verify().unwrap();
    });
}
