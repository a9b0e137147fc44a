//! What can go wrong with a store.

use std::path::{Path, PathBuf};

use toolbooth_engine::review::Refusal;

/// A failure of the store, or a request that it refuses.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each says it in its message")]
pub enum Error {
    #[error("there is no store at {}", .0.display())]
    NoStore(PathBuf),
    #[error("{} is not a toolbooth store", .0.display())]
    NotAStore(PathBuf),
    #[error("the store has format {found}, and this toolbooth knows only up to {known}; upgrade toolbooth")]
    NewerFormat { found: i32, known: i32 },
    #[error("a dry run keeps no log")]
    NoLog,
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("SQLite: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("PostgreSQL: {0}")]
    Postgres(String),
    #[error("the store's key {} is missing; every node needs the same one, in the folder that --keys names", .0.display())]
    NoKey(PathBuf),
    /// Two writers waited for each other, and this one gave way. Nothing of it was written.
    #[error("the transaction met another, and was undone; try again")]
    Deadlock,
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("JSON: {0}")]
    Json(#[from] serde_json::Error),
    /// The log is not what was signed.
    #[error("{0}")]
    Tampered(String),
    #[error("{0}; if a backup was restored on purpose, run `toolbooth audit recover --as NAME`")]
    RolledBack(String),
    #[error("there is no {what} `{id}`")]
    NotFound { what: &'static str, id: String },
    #[error("{0}")]
    BadRequest(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl Error {
    /// Whether it shows that the log was changed. A store that is missing or down says nothing against its log.
    pub fn is_tampering(&self) -> bool {
        matches!(self, Self::Tampered(_) | Self::RolledBack(_) | Self::Json(_))
    }

    /// Whether the request was at fault, so that the connection is still good.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::NotFound { .. } | Self::BadRequest(_) | Self::Refused(_))
    }

    pub(crate) fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}
