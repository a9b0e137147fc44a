//! API keys. The store keeps only a hash of each, and logs their making and revoking.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toolbooth::Store;
use toolbooth::policy::Period;
use toolbooth::store::{Action, Error, Keep};

use super::{Grant, Identity, Scope};
use crate::random;

/// How every key starts, so that scanners of secrets can find one.
pub const PREFIX: &str = "tbk_";

const KIND: &str = "api-key";
const ID_BYTES: usize = 6;
const SECRET_BYTES: usize = 24;
const MAX_NAME_BYTES: usize = 256;

/// A key, without its secret.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Key {
    /// Public: it follows `tbk_` in the key itself.
    pub id: String,
    /// The principal or person. Several keys can share a name, so that one can replace another.
    pub name: String,
    /// What it is for.
    pub scope: Scope,
    /// What it says of its holder.
    #[serde(flatten)]
    pub grant: Grant,
    /// When it was made.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// When it lapses.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
    /// When it was revoked.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub revoked_at: Option<Timestamp>,
}

/// A key that is to be made.
#[derive(Clone, Debug)]
pub struct NewKey {
    /// The principal or person.
    pub name: String,
    /// What it is for.
    pub scope: Scope,
    /// What it says of its holder.
    pub grant: Grant,
    /// When it lapses.
    pub expires_at: Option<Timestamp>,
    /// Who makes it, for the record.
    pub maker: Option<String>,
}

/// A key as it is shown the one time.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Created {
    /// The secret.
    pub key: String,
    /// The rest.
    #[serde(flatten)]
    pub about: Key,
}

impl NewKey {
    /// A key with no role, which does not lapse.
    pub fn new(name: impl Into<String>, scope: Scope) -> Self {
        Self { name: name.into(), scope, grant: Grant::default(), expires_at: None, maker: None }
    }
}

impl Key {
    /// Whether it is neither revoked nor lapsed.
    pub fn is_live(&self) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|expiry| Timestamp::now() < expiry)
    }
}

/// Makes a key, and returns it with its secret, which cannot be had again.
///
/// # Errors
/// If the name or attributes cannot work, or the store does not answer.
pub fn create(store: &Store, new: NewKey) -> Result<(Key, String), Error> {
    let NewKey { name, scope, grant, expires_at, maker } = new;
    let name = name.trim().to_owned();
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(Error::BadRequest(format!("a key's name is one line of 1 to {MAX_NAME_BYTES} bytes")));
    }
    if let Some(reserved) = ["id", "role"].into_iter().find(|name| grant.attributes.contains_key(*name)) {
        return Err(Error::BadRequest(format!(
            "`{reserved}` is not an attribute: a key has a name and a role"
        )));
    }
    let id = hex::encode(random::bytes::<ID_BYTES>()?);
    let secret = format!("{PREFIX}{id}_{}", hex::encode(random::bytes::<SECRET_BYTES>()?));
    let key = Key { id, name, scope, grant, created_at: Timestamp::now(), expires_at, revoked_at: None };
    let kept = Kept { key, hash: blake3::hash(secret.as_bytes()).to_string() };
    store.edit(|edit| {
        edit.put(KIND, &kept.key.id, &kept, &Keep::default())?;
        edit.log(action("key_created", &kept.key, maker.as_deref())?)
    })?;
    Ok((kept.key, secret))
}

/// When a key lapses that is made now to last this long.
pub fn expiry(Period(lifetime): Period) -> Timestamp {
    crate::from_now(lifetime)
}

/// Every key, revoked ones too, oldest first.
///
/// # Errors
/// If the store does not answer.
pub fn list(store: &Store) -> Result<Vec<Key>, Error> {
    let mut keys: Vec<_> = store.documents::<Kept>(KIND)?.into_iter().map(|(_, kept)| kept.key).collect();
    keys.sort_by_key(|key| key.created_at);
    Ok(keys)
}

/// Revokes the key that has this id or secret, or else every key of this name, and returns them.
///
/// # Errors
/// If there is none, or the store does not answer.
pub fn revoke(store: &Store, which: &str, revoker: Option<&str>) -> Result<Vec<Key>, Error> {
    let which = id_in(which.trim()).unwrap_or(which.trim());
    store.edit(|edit| {
        let mut found: Vec<Kept> = edit.get(KIND, which)?.into_iter().collect();
        if found.is_empty() {
            found.extend(edit.list::<Kept>(KIND)?.into_iter().map(|(_, kept)| kept));
            found.retain(|kept| kept.key.name == which);
        }
        if found.is_empty() {
            return Err(Error::NotFound { what: "key", id: which.to_owned() });
        }
        for kept in found.iter_mut().filter(|kept| kept.key.revoked_at.is_none()) {
            kept.key.revoked_at = Some(Timestamp::now());
            edit.put(KIND, &kept.key.id, &*kept, &Keep::default())?;
            edit.log(action("key_revoked", &kept.key, revoker)?)?;
        }
        Ok(found.into_iter().map(|kept| kept.key).collect())
    })
}

/// The id in something that has the form of a key.
pub(super) fn id_in(secret: &str) -> Option<&str> {
    let (id, rest) = secret.strip_prefix(PREFIX)?.split_once('_')?;
    (id.len() == 2 * ID_BYTES && rest.len() == 2 * SECRET_BYTES).then_some(id)
}

/// The holder of a key that is not revoked, and the hash of its secret.
pub(super) fn holder(store: &Store, id: &str) -> Result<Option<(Identity, blake3::Hash)>, Error> {
    let kept = store.document::<Kept>(KIND, id)?.filter(|kept| kept.key.revoked_at.is_none());
    Ok(kept.and_then(|Kept { key: Key { id, name, scope, grant, expires_at, .. }, hash }| {
        Some((
            Identity { name, scope, key_id: Some(id), expires_at, grant: Arc::new(grant) },
            hash.parse().ok()?,
        ))
    }))
}

#[derive(Serialize, Deserialize)]
struct Kept {
    key: Key,
    /// The secret is random and long, so a fast hash is enough.
    hash: String,
}

fn action(name: &str, key: &Key, person: Option<&str>) -> Result<Action, Error> {
    let action = Action::new(name).note("key", serde_json::to_value(key)?);
    Ok(Action { person: person.map(str::to_owned), ..action })
}
