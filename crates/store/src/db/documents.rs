//! Documents as SQL. What is encrypted is a line with the key and the expiry, and then the value.

use jiff::Timestamp;
use toolbooth_engine::state::Session;

use super::sql::{DOCUMENTS, Lock, Row};
use super::{SessionId, Transaction, range_of};
use crate::{Error, Keep};

/// Pseudonyms of the kind (8 bytes), and of the kind and key.
type Id = [u8; 24];

impl Transaction<'_> {
    /// The document with this key, or all of the kind.
    pub(super) fn read_documents(
        &mut self,
        kind: &str,
        key: Option<&str>,
    ) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let prefix = self.hold_kind(kind, true)?;
        let [first, last] = key.map_or_else(|| range_of(&prefix), |key| [self.document_id(prefix, key); 2]);
        let select = "SELECT id, session, value FROM documents WHERE id BETWEEN ?1 AND ?2";
        let rows = self.sql.rows(select, &[(&first).into(), (&last).into()], |row| {
            Ok((row.maybe(1, <dyn Row>::array)?, self.secrets.open(row.bytes(2)?, row.bytes(0)?)?))
        })?;
        let mut documents = Vec::new();
        for (session, mut line) in rows {
            let value = line.split_off(line.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
            let (key, until): (String, _) = serde_json::from_slice(&line)?;
            let has_ended = session.map(|session| self.has_ended(session)).transpose()? == Some(true);
            documents
                .extend((!has_ended && !Keep { until, session: None }.has_expired()).then_some((key, value)));
        }
        Ok(documents)
    }

    pub(super) fn write_document(
        &mut self,
        kind: &str,
        key: &str,
        new: Option<(Vec<u8>, Keep)>,
    ) -> Result<(), Error> {
        let is_shared = new.as_ref().is_none_or(|(_, keep)| keep.session.is_none());
        let prefix = self.hold_kind(kind, is_shared)?;
        let id = self.document_id(prefix, key);
        self.changes.documents |= is_shared;
        self.note_change();
        let Some((value, keep)) = new else {
            return self.sql.execute("DELETE FROM documents WHERE id = ?1", &[(&id).into()]);
        };
        let session = keep.session.map(|owner| self.session_id(&owner.key()));
        if let Some(session) = session {
            if self.has_ended(session)? {
                self.restart_session(session)?;
            }
            self.touch_session(session, None, Timestamp::now())?;
        }
        let sealed = self.seal(&[serde_json::to_vec(&(key, keep.until))?, value].join(&b'\n'), &id)?;
        self.sql.insert(
            &DOCUMENTS,
            "(id) DO UPDATE SET session = excluded.session, expires_at = excluded.expires_at, value = excluded.value",
            &[(&id).into(), session.as_ref().into(), keep.until.map(Timestamp::as_second).into(), (&sealed).into()],
        )
    }

    /// Edits of one kind take turns. A session's document that is written unread needs only its session's lock.
    fn hold_kind(&mut self, kind: &str, needs_lock: bool) -> Result<[u8; 8], Error> {
        let name = self.secrets.name(&[b"kind/", kind.as_bytes()]);
        self.take_locks(needs_lock.then(|| Lock::of(&name)))?;
        Ok(name.first_chunk().copied().unwrap_or_default())
    }

    fn document_id(&self, prefix: [u8; 8], key: &str) -> Id {
        let mut bytes = prefix.into_iter().chain(self.secrets.name(&[b"document/", &prefix, key.as_bytes()]));
        std::array::from_fn(|_| bytes.next().unwrap_or_default())
    }

    fn has_ended(&mut self, session: SessionId) -> Result<bool, Error> {
        let standing = self.read_json::<Session>(session, &Session::row())?;
        Ok(standing.is_some_and(|standing| standing.has_ended(Timestamp::now())))
    }
}
