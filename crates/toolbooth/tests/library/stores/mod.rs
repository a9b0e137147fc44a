//! One suite for every kind of store.

mod documents;
mod formats;
mod nodes;
mod search;

use toolbooth::{Booth, Store};

const POLICY: &str = "
justification: optional
tools: { pay: {}, look: { effect: read }, wipe: {}, note: {}, get: { effect: read, access_level: pii, subject: id } }
rules:
  - { id: usual, action: allow, tools: [pay, look, get] }
  - { id: never, action: deny, tools: [wipe] }
limits: [{ id: payments, tools: [pay], per: global, window: 1h, max: 25 }]
";

/// An empty store, to which any number of nodes can connect.
struct Site {
    location: String,
    keys: tempfile::TempDir,
}

impl Site {
    fn sqlite() -> Self {
        let keys = tempfile::tempdir().unwrap();
        Self { location: keys.path().join("toolbooth.db").to_str().unwrap().to_owned(), keys }
    }

    fn store(&self) -> Store {
        Store::open(&*self.location, Some(self.keys.path())).unwrap()
    }

    fn node(&self) -> Booth {
        Booth::new(POLICY.parse().unwrap(), self.store())
    }

    fn sql(&self, statements: &str) {
        rusqlite::Connection::open(&self.location).unwrap().execute_batch(statements).unwrap();
    }
}

fn on_each_database(test: impl Fn(&Site)) {
    test(&Site::sqlite());
}

fn on_each_store(test: impl Fn(&Booth)) {
    test(&crate::dry(POLICY));
    on_each_database(|site| test(&site.node()));
}
