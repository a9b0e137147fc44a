//! Reading a policy, and other text, from files as people save them.

use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use toolbooth_engine::Policy;
use toolbooth_engine::policy::{InvalidPolicy, MAX_POLICY_BYTES, Resources};

/// Why a policy file does not load.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file cannot be read.
    #[error("cannot read the policy {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: std::io::Error,
    },
    /// Something in it cannot work.
    #[error(transparent)]
    Invalid(#[from] InvalidPolicy),
}

/// Loads a policy file, with the files that it includes.
///
/// # Errors
/// If it does not load whole.
pub fn load_policy(path: impl AsRef<Path>) -> Result<Policy, LoadError> {
    load_policy_noting(path.as_ref(), &|_| {})
}

/// Like [`load_policy`], and tells `note` of each file just before it is read, so that they can be watched.
///
/// # Errors
/// If it does not load whole.
pub fn load_policy_noting(path: &Path, note: &dyn Fn(&Path)) -> Result<Policy, LoadError> {
    note(path);
    let text = read(path).map_err(|cause| LoadError::Unreadable { path: path.to_owned(), cause })?;
    Ok(load(path, &text, note)?)
}

/// Loads `text` as if it stood in the file at `path`, which is where its includes start from.
///
/// # Errors
/// If it does not load whole.
pub fn load_policy_text(path: &Path, text: &str) -> Result<Policy, InvalidPolicy> {
    load(path, text, &|_| {})
}

/// Reads UTF-8, or the UTF-16 that a byte-order mark announces, as UTF-8 without a mark.
pub fn text_reader(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

fn load(path: &Path, text: &str, note: &dyn Fn(&Path)) -> Result<Policy, InvalidPolicy> {
    Policy::load(&path.display().to_string(), text, &Folder(path.parent().unwrap_or(path), note))
}

fn read(path: &Path) -> std::io::Result<String> {
    std::io::read_to_string(text_reader(std::fs::File::open(path)?).take(MAX_POLICY_BYTES as u64 + 4))
}

/// The folder of a policy file, from which its paths start, and who is told of each file that is read.
struct Folder<'a>(&'a Path, &'a dyn Fn(&Path));

impl Resources for Folder<'_> {
    fn read(&self, path: &str) -> Result<(String, String), String> {
        let path = self.0.join(path);
        (self.1)(&path);
        read(&path).map(|text| (path.display().to_string(), text)).map_err(|cause| cause.to_string())
    }

    #[cfg(feature = "classifier")]
    fn classifier(
        &self,
        model: &str,
        labels: &[String],
    ) -> Result<std::sync::Arc<dyn toolbooth_engine::policy::Classifier>, String> {
        let folder = Some(self.0.join(model))
            .filter(|folder| folder.is_dir())
            .map(|folder| folder.display().to_string());
        Ok(std::sync::Arc::new(crate::classifier::Model::load(folder.as_deref().unwrap_or(model), labels)?))
    }
}
