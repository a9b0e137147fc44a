//! The files that a store keeps outside its database.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::Error;
use crate::secrets::{Master, Randomness};

/// These files are locked for microseconds, so whoever holds one this long is frozen.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Files {
    /// A line for each secret that the store has had, oldest first.
    pub(crate) key: PathBuf,
    pub(crate) head: PathBuf,
    pub(crate) gaps: PathBuf,
}

impl Files {
    /// Files that are named after `database`, and lie beside it or in `key_folder`.
    pub(crate) fn beside(database: &Path, key_folder: Option<&Path>) -> Self {
        let secret = key_folder
            .zip(database.file_name())
            .map_or_else(|| database.to_owned(), |(folder, name)| folder.join(name));
        Self {
            gaps: database.with_added_extension("gaps"),
            key: secret.with_added_extension("key"),
            head: secret.with_added_extension("head"),
        }
    }

    pub(crate) fn read_keys(&self) -> Result<Vec<Master>, Error> {
        let text = std::fs::read_to_string(&self.key).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => Error::NoKey(self.key.clone()),
            _ => Error::at(&self.key)(cause),
        })?;
        let lines = text.trim_start_matches('\u{feff}').split_whitespace();
        let keys = lines.map(hex::FromHex::from_hex).collect::<Result<Vec<_>, _>>().ok();
        keys.filter(|keys| !keys.is_empty())
            .ok_or_else(|| Error::Tampered(format!("{} is not a store's key", self.key.display())))
    }

    /// The secrets in the key file, which is first made if there is none.
    pub(crate) fn read_or_make_keys(&self) -> Result<Vec<Master>, Error> {
        if !self.has_keys() {
            self.write_keys(&[Randomness::new()?.bytes()])?;
        }
        self.read_keys()
    }

    pub(crate) fn add_key(&self) -> Result<(), Error> {
        let mut file = File::options().append(true).open(&self.key).map_err(Error::at(&self.key))?;
        file.lock()?;
        if !std::fs::read(&self.key)?.ends_with(b"\n") {
            writeln!(file)?;
        }
        write_durably(file, &self.key, &line(&Randomness::new()?.bytes()))
    }

    /// Takes the secrets of another store. A key file is never overwritten.
    pub(crate) fn adopt_keys(&self, other: &Self) -> Result<(), Error> {
        let keys = other.read_keys()?;
        if !self.has_keys() {
            self.write_keys(&keys)
        } else if self.read_keys()? == keys {
            Ok(())
        } else {
            Err(Error::BadRequest(format!(
                "{} is another store's key; move it away first",
                self.key.display()
            )))
        }
    }

    fn has_keys(&self) -> bool {
        self.key.metadata().is_ok_and(|about| about.len() > 0)
    }

    fn write_keys(&self, keys: &[Master]) -> Result<(), Error> {
        write_durably(create_private(&self.key)?, &self.key, &keys.iter().map(line).collect::<String>())
    }
}

fn line(key: &Master) -> String {
    hex::encode(key) + "\n"
}

/// Where a store or its keys lie if nobody says.
pub(crate) fn data_folder() -> Result<PathBuf, Error> {
    let folder = dirs::data_local_dir().map(|data| data.join("toolbooth"));
    folder.ok_or_else(|| Error::BadRequest("there is no data folder; give --store and --keys".into()))
}

/// A store made at such a path would work, apart from the one that was meant: with its own queue and limits.
/// The error does not quote it, since it can hold a password.
pub(crate) fn refuse_slip(path: &Path) -> Result<(), Error> {
    let has_part = |test: fn(&str) -> bool| path.iter().any(|part| test(&part.to_string_lossy()));
    let advice = if has_part(|part| part == "~") {
        "has a `~` that no shell has expanded; write the home folder out"
    } else if has_part(|part| part == ":memory:") {
        "is `:memory:`; a dry run keeps its state in memory"
    } else if has_part(|part| {
        ["postgres:", "postgresql:", "host=", "dbname="].iter().any(|sign| part.contains(sign))
    }) {
        "looks like a database's address; write that as postgres://USER@HOST/DATABASE"
    } else {
        return Ok(());
    };
    if path.exists() {
        Ok(())
    } else {
        Err(Error::BadRequest(format!("the path of the store or its keys {advice}")))
    }
}

/// Options that create a file which only its owner can read.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).write(true);
    options
}

/// Opens a private file, making it and its folders if need be.
pub(crate) fn create_private(path: &Path) -> Result<File, Error> {
    let mut folders = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    let mut create = || {
        path.parent().into_iter().try_for_each(|folder| folders.recursive(true).create(folder))?;
        private_file().open(path)
    };
    create().map_err(Error::at(path))
}

/// Locks a file with `File::try_lock` or `File::try_lock_shared`, unless that takes too long.
pub(crate) fn lock_soon(file: &File, attempt: fn(&File) -> Result<(), TryLockError>) -> std::io::Result<()> {
    let started = Instant::now();
    loop {
        match attempt(file) {
            Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_PATIENCE => {
                std::thread::sleep(Duration::from_micros(50))
            }
            outcome => return Ok(outcome?),
        }
    }
}

/// Writes `text` to the file at `path`, and syncs both it and its name.
pub(crate) fn write_durably(mut file: File, path: &Path, text: &str) -> Result<(), Error> {
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).map_err(Error::at(path))?;
    if let Some(folder) = std::path::absolute(path)?.parent().filter(|_| cfg!(unix)) {
        File::open(folder).and_then(|folder| folder.sync_all()).map_err(Error::at(folder))?;
    }
    Ok(())
}
