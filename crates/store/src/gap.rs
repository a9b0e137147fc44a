//! Verdicts that were given while the store was down, kept until the log can take them.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use jiff::Timestamp;

use crate::files::private_file;
use crate::lock;

/// Past this many, further denials of one outage go to standard error only.
const MAX_REMEMBERED: usize = 100_000;

pub(crate) struct Gaps {
    /// Lets a later process log what a short-lived one could not.
    file: Option<PathBuf>,
    /// For when the file cannot be written either.
    unwritten: Mutex<Vec<String>>,
}

impl Gaps {
    pub(crate) fn new(file: Option<PathBuf>) -> Self {
        Self { file, unwritten: Mutex::default() }
    }

    pub(crate) fn note(&self, id: &str) {
        self.keep(format!("{id} {}", Timestamp::now()));
    }

    /// Takes what has been noted. If that cannot be logged, it must be [`Gaps::put_back`].
    pub(crate) fn take(&self) -> Vec<String> {
        let mut missed = std::mem::take(&mut *lock(&self.unwritten));
        if let Some(path) = &self.file
            && let Ok(mut file) = std::fs::File::options().read(true).write(true).open(path)
            && file.metadata().is_ok_and(|about| about.len() > 0)
            && file.lock().is_ok()
            && let Ok(text) = std::io::read_to_string(&mut file)
            && file.set_len(0).is_ok()
        {
            missed.extend(text.lines().map(str::to_owned));
        }
        missed
    }

    pub(crate) fn put_back(&self, missed: Vec<String>) {
        missed.into_iter().for_each(|line| self.keep(line));
    }

    fn keep(&self, line: String) {
        let write = |path| {
            let mut file = private_file().append(true).open(path)?;
            file.lock().and_then(|()| writeln!(file, "{line}"))
        };
        if self.file.as_ref().is_none_or(|path| write(path).is_err()) {
            let mut unwritten = lock(&self.unwritten);
            if unwritten.len() < MAX_REMEMBERED {
                unwritten.push(line);
            }
        }
    }
}
