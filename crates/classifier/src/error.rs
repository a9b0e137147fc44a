//! The ways in which loading or running a model fails.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why a model could not be loaded or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model is neither a folder nor shaped like a name on the hub.
    #[error("`{0}` is neither a folder nor a model name such as `owner/model`")]
    NotFound(String),
    /// The hub could not supply the model.
    #[error("cannot get `{model}` from the Hugging Face hub: {reason}")]
    Hub {
        /// The model's name.
        model: String,
        /// What went wrong.
        reason: String,
    },
    /// The model lacks a file that is needed.
    #[error("{place} has no {file}")]
    MissingFile {
        /// Where the file was looked for.
        place: String,
        /// The file's name.
        file: &'static str,
    },
    /// A file is unreadable or malformed.
    #[error("cannot use {}: {reason}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The model's architecture, or one of its settings, is not implemented.
    #[error("unsupported model: {0}")]
    Unsupported(String),
    /// It is not clear which labels mean an attack.
    #[error("{problem}; the model's labels are {}", labels.join(", "))]
    Labels {
        /// What is unclear.
        problem: String,
        /// All the model's labels.
        labels: Vec<String>,
    },
    /// The model failed on a text.
    #[error("the classifier failed: {0}")]
    Inference(String),
}

impl Error {
    pub(crate) fn file(path: &Path, reason: impl Display) -> Self {
        Self::File { path: path.to_owned(), reason: reason.to_string() }
    }
}
