//! What commands print and exit with. Text from agents and users reaches a terminal only through here.

use std::io::{self, BufWriter, StdoutLock, Write};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use serde::Serialize;
use tabwriter::TabWriter;
use toolbooth::policy::Diagnostic;
use toolbooth::{Decision, LoadError, store};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Exit {
    Success = 0,
    Fault = 1,
    Usage = 2,
    /// An event was denied, or a scan found something.
    Denied = 3,
    Held = 4,
}

/// The command line asks for something that cannot be done.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

/// Rows for people, or JSON Lines.
pub(crate) enum Listing {
    Table(Box<TabWriter<StdoutLock<'static>>>),
    Json(BufWriter<StdoutLock<'static>>),
}

impl Listing {
    pub(crate) fn new(json: bool, heading: &[&str]) -> io::Result<Self> {
        if json {
            return Ok(Self::Json(BufWriter::with_capacity(64 << 10, io::stdout().lock())));
        }
        let mut table = TabWriter::new(io::stdout().lock());
        if !heading.is_empty() {
            writeln!(table, "{}", heading.join("\t"))?;
        }
        Ok(Self::Table(Box::new(table)))
    }

    pub(crate) fn row<const N: usize>(
        &mut self,
        item: &impl Serialize,
        cells: impl FnOnce() -> [String; N],
    ) -> io::Result<()> {
        match self {
            Self::Table(table) => writeln!(table, "{}", cells().map(|cell| printable(&cell)).join("\t")),
            Self::Json(out) => serde_json::to_writer(&mut *out, item)
                .map_err(io::Error::from)
                .and_then(|()| out.write_all(b"\n")),
        }
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Table(table) => table.flush(),
            Self::Json(out) => out.flush(),
        }
    }
}

/// Prints one result: a sentence, or its JSON.
pub(crate) fn say(json: bool, item: &impl Serialize, sentence: String) -> anyhow::Result<Exit> {
    let mut listing = Listing::new(json, &[])?;
    listing.row(item, || [sentence])?;
    Ok(listing.flush().map(|()| Exit::Success)?)
}

/// Prints one thing whole: as JSON on one line, or indented.
pub(crate) fn show(json: bool, item: &impl Serialize) -> anyhow::Result<Exit> {
    let text = if json {
        serde_json::to_string(item)?
    } else {
        serde_json::to_string_pretty(item)?.lines().map(printable).collect::<Vec<_>>().join("\n")
    };
    Ok(writeln!(io::stdout(), "{text}").map(|()| Exit::Success)?)
}

pub(crate) fn warn(message: &str) {
    // There is nowhere left to report to if this fails.
    let _ = writeln!(io::stderr(), "toolbooth: {}", printable(message));
}

pub(crate) fn diagnostics(diagnostics: &[Diagnostic]) {
    const MOST: usize = 50;
    for diagnostic in diagnostics.iter().take(MOST) {
        let _ = writeln!(anstream::stderr(), "{}\n", diagnostic.render(true));
    }
    if diagnostics.len() > MOST {
        warn(&format!("and {} more; `lint --json` lists them all", diagnostics.len() - MOST));
    }
}

/// Prints an error, and says what to exit with.
pub(crate) fn report(error: &anyhow::Error) -> Exit {
    if let Some(toolbooth_workbench::Error::Suite(mistakes)) = error.downcast_ref() {
        diagnostics(mistakes);
        return Exit::Usage;
    }
    let io_error = match error.downcast_ref() {
        Some(store::Error::Io(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    match error.downcast_ref() {
        Some(LoadError::Invalid(invalid)) => diagnostics(&invalid.0),
        _ if io_error.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) => {}
        _ => warn(&format!("{error:#}")),
    }
    let is_refused = matches!(
        error.downcast_ref(),
        Some(store::Error::BadRequest(_) | store::Error::NotFound { .. } | store::Error::Refused(_))
    );
    if is_refused || error.is::<Usage>() || error.is::<LoadError>() { Exit::Usage } else { Exit::Fault }
}

/// A listing of a store that nothing has been written to is empty.
pub(crate) fn or_empty<T: Default>(listed: Result<T, store::Error>) -> Result<T, store::Error> {
    listed.or_else(|error| match error {
        store::Error::NoStore(_) => {
            warn(&format!("{error} yet"));
            Ok(T::default())
        }
        other => Err(other),
    })
}

/// `text` on one line, with control and invisible characters written out, so that it cannot steer the
/// terminal or hide a part of itself from a reviewer.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        // After a letter, `escape_debug` leaves a combining mark alone.
        match c {
            ' '..='~' => shown.push(c),
            '\u{fe00}'..='\u{fe0f}' | '\u{e0000}'..='\u{e01ef}' => shown.extend(c.escape_unicode()),
            _ => shown.extend(format!("a{c}").escape_debug().skip(1)),
        }
    }
    shown
}

pub(crate) fn shorten(text: &str, width: usize) -> String {
    if text.chars().nth(width).is_none() {
        text.to_owned()
    } else {
        text.chars().take(width - 1).chain(['…']).collect()
    }
}

pub(crate) fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}

pub(crate) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub(crate) fn colour_of(decision: Decision) -> Style {
    let colour = match decision {
        Decision::Approved => AnsiColor::Green,
        Decision::RequiresConfirmation => AnsiColor::Yellow,
        Decision::Denied => AnsiColor::Red,
    };
    colour.on_default().bold()
}
