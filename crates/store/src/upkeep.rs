//! What an operator does to a store as a whole: giving it a new key, and moving it to PostgreSQL.

use crate::backend::Tables;
use crate::db::sql::Access;
use crate::db::{Location, Source};
use crate::secrets::Secrets;
use crate::{Action, Error, PublicKey, Store, Verified, head, postgres};

/// Every change to a store's log or documents makes one of these.
const CHANGES: [(&str, &str); 4] =
    [("UPDATE", "chains"), ("INSERT", "documents"), ("UPDATE", "documents"), ("DELETE", "documents")];

impl Store {
    /// Adds a secret to the key file without using it yet, unless one waits there already, and returns its
    /// public key. Give every node the file before [`Store::rotate_key`].
    ///
    /// # Errors
    /// If the store cannot be opened, or the file cannot be written.
    pub fn add_key(&self) -> Result<PublicKey, Error> {
        if let Some(next) = self.next_secrets()? {
            return Ok(next.signer.public);
        }
        let files = &self.backend.source()?.files;
        files.add_key()?;
        Ok(Secrets::new(&files.read_keys()?)?.signer.public)
    }

    /// From now on, signs and encrypts with the newest secret of the key file, and returns its public key. What
    /// was encrypted before stays under its own. A SQLite store adds that secret first if need be.
    ///
    /// # Errors
    /// If a store on PostgreSQL has no secret waiting, or the store does not answer.
    pub fn rotate_key(&self, person: &str) -> Result<PublicKey, Error> {
        toolbooth_engine::review::check_reviewer(person, "")?;
        if self.path().is_some() {
            self.add_key()?;
        }
        let Secrets { signer, .. } = self.next_secrets()?.ok_or_else(|| {
            Error::BadRequest(
                "no new key waits; run `toolbooth store add-key`, and give every node the key file".into(),
            )
        })?;
        self.backend.write(Access::Exclusive, false, |transaction| {
            let (old, new) = (transaction.secrets.signer.public.to_string(), signer.public.clone());
            transaction.chain()?.successor = Some(signer);
            let action =
                Action::new("store_key_rotated").by(person).note("from", old).note("to", new.to_string());
            transaction.append(action.into()).map(|()| new)
        })
    }

    /// Moves this SQLite store, with its key and head, to a PostgreSQL database that has none, and verifies the
    /// log before and after. This one can then still be read, and denies every event: no limit is spent twice.
    ///
    /// # Errors
    /// If the log does not verify, `target` has a store or another key, or either does not answer.
    pub fn migrate_to(&self, target: &Self) -> Result<Verified, Error> {
        let (
            Source { location: Location::Sqlite(_), files: from },
            Source { location: Location::Postgres(url), files: to },
        ) = (self.backend.source()?, target.backend.source()?)
        else {
            return Err(Error::BadRequest("a store is moved from a SQLite file to a postgres:// URL".into()));
        };
        self.verify()?;
        let (mut was_open, mut is_copied) = (false, false);
        let moved = postgres::format::create(url, |empty| {
            to.adopt_keys(from)?;
            was_open = self.refuse_changes(true)?;
            self.backend.read(|transaction| empty.copy(transaction.sql)).map(|()| is_copied = true)
        });
        // Once it is copied, a commit that seems to have failed may not have.
        if was_open && !is_copied {
            self.refuse_changes(false)?;
        }
        moved?;
        head::advance(&to.head, &head::read(&from.head)?, true)?;
        std::iter::repeat_with(|| self.backend.gaps.take())
            .take_while(|missed| !missed.is_empty())
            .for_each(|missed| target.backend.gaps.put_back(missed));
        target.verify()
    }

    /// The keys that the store would have with the newest secret of its key file, if it does not use that yet.
    fn next_secrets(&self) -> Result<Option<Secrets>, Error> {
        let (current, newest) =
            (self.public_key()?, Secrets::new(&self.backend.source()?.files.read_keys()?)?);
        Ok((newest.signer.public != current).then_some(newest))
    }

    /// Returns whether the store took changes until now.
    fn refuse_changes(&self, refuses: bool) -> Result<bool, Error> {
        self.backend.write(Access::Exclusive, false, |transaction| {
            let sql = transaction.sql;
            let was_open = sql
                .rows("SELECT 1 FROM sqlite_schema WHERE name GLOB 'moved_*'", &[], |_| Ok(()))?
                .is_empty();
            for (change, table) in CHANGES {
                let name = format!("moved_{change}_{table}");
                let refusal =
                    "SELECT RAISE(ABORT, 'this store was moved to PostgreSQL; give its URL as --store')";
                let create = format!(
                    "CREATE TRIGGER IF NOT EXISTS {name} BEFORE {change} ON {table} BEGIN {refusal}; END"
                );
                sql.execute(&if refuses { create } else { format!("DROP TRIGGER {name}") }, &[])?;
            }
            transaction.note_change();
            Ok(was_open)
        })
    }
}
