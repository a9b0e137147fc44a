//! Verdicts that were given while the store was down, kept until the log can take them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jiff::Timestamp;

use crate::files::{self, private_file};
use crate::lock;

/// Past about a million in the file, and then this many in memory, denials go to standard error only.
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_REMEMBERED: usize = 100_000;
/// One record takes about a thousand, so that a commit which fails does no more work as an outage goes on.
const TAKEN_BYTES: u64 = 64 << 10;
const TAKEN_LINES: usize = 1_000;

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

    pub(crate) fn note<'a>(&self, ids: impl Iterator<Item = &'a str>) {
        let now = Timestamp::now();
        self.put_back(ids.map(|id| format!("{id} {now}")).collect());
    }

    /// Takes some of what has been noted. If that cannot be logged, it must be [`Gaps::put_back`].
    pub(crate) fn take(&self) -> Vec<String> {
        let mut unwritten = lock(&self.unwritten);
        let start = unwritten.len().saturating_sub(TAKEN_LINES);
        let mut missed = unwritten.split_off(start);
        drop(unwritten);
        let noted = self.file.as_deref().filter(|path| path.metadata().is_ok_and(|about| about.len() > 0));
        missed.extend(noted.and_then(|path| take_end(path).ok()).unwrap_or_default());
        missed
    }

    pub(crate) fn put_back(&self, missed: Vec<String>) {
        if !missed.is_empty() && self.file.as_ref().is_none_or(|path| append(path, &missed).is_err()) {
            let mut unwritten = lock(&self.unwritten);
            let room = MAX_REMEMBERED.saturating_sub(unwritten.len());
            unwritten.extend(missed.into_iter().take(room));
        }
    }
}

/// All of the lines, or none.
fn append(path: &Path, lines: &[String]) -> std::io::Result<()> {
    let mut file = private_file().open(path)?;
    files::lock_soon(&file, File::try_lock)?;
    let length = file.seek(SeekFrom::End(0))?;
    if length > MAX_FILE_BYTES {
        return Err(std::io::ErrorKind::FileTooLarge.into());
    }
    file.write_all((lines.join("\n") + "\n").as_bytes()).inspect_err(|_| drop(file.set_len(length)))
}

fn take_end(path: &Path) -> std::io::Result<Vec<String>> {
    let mut file = File::options().read(true).write(true).open(path)?;
    files::lock_soon(&file, File::try_lock)?;
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAKEN_BYTES)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let cut_line =
        bytes.iter().position(|byte| *byte == b'\n').filter(|_| start > 0).map_or(0, |end| end + 1);
    file.set_len(start + cut_line as u64)?;
    Ok(String::from_utf8_lossy(&bytes.split_off(cut_line)).lines().map(str::to_owned).collect())
}
