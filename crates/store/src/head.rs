//! The signed head: a copy of the newest checkpoint, outside the database, which shows a rolled-back store.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, Write};
use std::path::Path;

use crate::log::checkpoint::Checkpoint;
use crate::{Error, files};

/// The head's text, which is empty if there is none.
pub(crate) fn read(path: &Path) -> Result<String, Error> {
    let read = |file: File| {
        // Without the lock it can at worst be torn, and then it does not verify.
        drop(files::lock_soon(&file, File::try_lock_shared));
        text_of(&file)
    };
    match File::open(path).and_then(read) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(String::new()),
        outcome => outcome.map_err(|cause| {
            Error::RolledBack(format!("the signed head {} cannot be read: {cause}", path.display()))
        }),
    }
}

/// Writes a first head, unless there is one.
pub(crate) fn start(path: &Path, note: &str) -> Result<(), Error> {
    let file = files::create_private(path)?;
    files::lock_soon(&file, File::try_lock)?;
    if file.metadata()?.len() == 0 { files::write_durably(file, path, note) } else { Ok(()) }
}

/// It is rewritten in place, within one disk sector, and need not be synced: a head that lags is harmless.
pub(crate) fn advance(path: &Path, note: &str, is_recovery: bool) -> Result<(), Error> {
    let age = |note: &str| Checkpoint::read(note).map(|checkpoint| checkpoint.age());
    let advance = || {
        let mut file = files::private_file().create(is_recovery).open(path)?;
        files::lock_soon(&file, File::try_lock)?;
        let old = text_of(&file).unwrap_or_default();
        if !is_recovery && age(&old).is_none_or(|old| Some(old) >= age(note)) {
            return Ok(());
        }
        file.rewind().and_then(|()| file.write_all(note.as_bytes()))?;
        if is_recovery || note.len() < old.len() { file.set_len(note.len() as u64) } else { Ok(()) }
    };
    advance().map_err(Error::at(path))
}

/// With one system call, where `read_to_string` makes four.
fn text_of(mut file: &File) -> std::io::Result<String> {
    let mut bytes = [0; 4096];
    let length = file.read(&mut bytes)?;
    Ok(String::from_utf8_lossy(bytes.get(..length).unwrap_or_default()).into_owned())
}
