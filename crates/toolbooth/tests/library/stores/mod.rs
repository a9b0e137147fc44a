//! One suite for every kind of store. PostgreSQL is among them where `TOOLBOOTH_TEST_POSTGRES` has the URL of a
//! server, without a database, as it has under `scripts/test`.

mod chains;
mod documents;
mod formats;
mod nodes;
mod search;
mod upkeep;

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

    fn postgres() -> Option<Self> {
        let server = std::env::var("TOOLBOOTH_TEST_POSTGRES").ok()?;
        let name = format!("test_{}", toolbooth::store::new_id().replace('-', ""));
        let mut client = postgres::Client::connect(&format!("{server}/postgres"), postgres::NoTls).unwrap();
        client.batch_execute(&format!("CREATE DATABASE {name} TEMPLATE template0")).unwrap();
        Some(Self { location: format!("{server}/{name}"), keys: tempfile::tempdir().unwrap() })
    }

    /// The same store, as another machine has it: with the key, and a head of its own.
    fn on_another_machine(&self) -> Self {
        let other = Self { location: self.location.clone(), keys: tempfile::tempdir().unwrap() };
        self.give_key_to(&other);
        other
    }

    fn give_key_to(&self, other: &Self) {
        std::fs::copy(self.store().key_file().unwrap(), other.store().key_file().unwrap()).unwrap();
    }

    fn client(&self) -> postgres::Client {
        postgres::Client::connect(
            &format!("{}?options=-csearch_path%3Dtoolbooth", self.location),
            postgres::NoTls,
        )
        .unwrap()
    }

    fn store(&self) -> Store {
        Store::open(&*self.location, Some(self.keys.path())).unwrap()
    }

    fn node(&self) -> Booth {
        Booth::new(POLICY.parse().unwrap(), self.store())
    }

    fn sql(&self, statements: &str) {
        match self.store().path() {
            Some(path) => rusqlite::Connection::open(path).unwrap().execute_batch(statements).unwrap(),
            None => self.client().batch_execute(statements).unwrap(),
        }
    }
}

fn on_each_database(test: impl Fn(&Site)) {
    [Site::sqlite()].into_iter().chain(Site::postgres()).for_each(|site| test(&site));
}

fn on_each_store(test: impl Fn(&Booth)) {
    test(&crate::dry(POLICY));
    on_each_database(|site| test(&site.node()));
}
