//! The shell line that a host's settings hold.

use anyhow::{Context, Result};

/// A missing or crashed program exits with another status than 2, at which every host would go on.
const OR_BLOCK: &str = " || { echo 'toolbooth: blocked, since the hook failed' >&2; exit 2; }";

pub(crate) fn join(words: &[String]) -> Result<String> {
    if cfg!(windows) {
        let quote = |word: &String| {
            let word = word.replace('\\', "/");
            if word.contains(' ') { format!("\"{word}\"") } else { word }
        };
        return Ok(words.iter().map(quote).collect::<Vec<_>>().join(" "));
    }
    Ok(shlex::try_join(words.iter().map(String::as_str)).context("an argument holds a null byte")? + OR_BLOCK)
}

/// The words of a line that runs one program and does nothing else, and whether it blocks when that fails.
pub(crate) fn split(line: &str) -> Option<(Vec<String>, bool)> {
    let command = line.strip_suffix(OR_BLOCK);
    let words = shlex::split(command.unwrap_or(line))?;
    let is_plain = !command.unwrap_or(line).contains(['$', '`', ';', '&', '|', '<', '>', '(', '\n']);
    (is_plain || join(&words).ok()? == line).then_some((words, command.is_some()))
}
