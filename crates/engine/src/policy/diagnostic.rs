//! Errors and warnings for a policy's author: file, line, underline, suggestion.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Serialize;

/// One thing that is wrong with a policy.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    /// `error`, which stops the policy from loading, or `warning`.
    pub severity: &'static str,
    /// What is wrong.
    pub message: String,
    /// How to mend it.
    pub help: Option<String>,
    /// Where.
    #[serde(flatten)]
    pub place: Place,
}

/// A span of a file.
#[derive(Clone, Debug)]
pub struct Place {
    pub(super) source: Arc<Source>,
    pub(super) span: Range<usize>,
}

#[derive(Debug)]
pub(super) struct Source {
    pub(super) name: String,
    pub(super) text: String,
}

/// Why a policy does not load: the errors found, up to a hundred.
#[derive(Clone, Debug)]
pub struct InvalidPolicy(pub Vec<Diagnostic>);

impl InvalidPolicy {
    /// Showing each error reads the whole file, and a generated policy can have one in every rule.
    const MAX_ERRORS: usize = 100;

    pub(super) fn of_the_first(mut errors: Vec<Diagnostic>) -> Self {
        let more = errors.len().saturating_sub(Self::MAX_ERRORS);
        errors.truncate(Self::MAX_ERRORS);
        if let Some(last) = errors.last_mut().filter(|_| more > 0) {
            last.message += &format!(" (and {more} more errors follow)");
        }
        Self(errors)
    }
}

impl Diagnostic {
    /// The diagnostic as a compiler would print it, with or without colour.
    pub fn render(&self, colour: bool) -> String {
        let Place { source, span } = &self.place;
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let snippet = Snippet::source(&source.text)
            .path(&source.name)
            .annotation(AnnotationKind::Primary.span(span.clone()));
        let mut group = level.primary_title(&self.message).element(snippet);
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help.replace(char::is_control, " ")));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == "error"
    }

    /// Says how to mend it.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Offers the known name that is closest to `written`, or else lists some.
    #[must_use]
    pub fn suggest<'a>(self, written: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let mut known: Vec<_> = known.into_iter().collect();
        known.sort_unstable();
        known.dedup();
        match closest(written, known.iter().copied()) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None if known.is_empty() => self,
            None => {
                let more = if known.len() > 24 { ", …" } else { "" };
                known.truncate(24);
                self.help(format!("expected one of `{}`{more}", known.join("`, `")))
            }
        }
    }
}

/// The name in `known` that `written` is probably a misspelling of.
pub(crate) fn closest<'a>(written: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let distances = known.map(|name| (strsim::osa_distance(&written, &name.to_lowercase()), name));
    distances.filter(|(distance, _)| *distance <= (written.len() / 3).max(1)).min().map(|(_, name)| name)
}

impl Place {
    /// The file's name.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.before().matches('\n').count() + 1
    }

    /// The column in characters, counted from 1.
    pub fn column(&self) -> usize {
        self.before().chars().rev().take_while(|&c| c != '\n').count() + 1
    }

    /// How many bytes of the file come before it.
    pub fn offset(&self) -> usize {
        self.span.start
    }

    /// The underlined text.
    pub fn text(&self) -> &str {
        self.source.text.get(self.span.clone()).unwrap_or_default()
    }

    /// An error that points here.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: "error", message: message.into(), help: None, place: self }
    }

    /// A warning that points here.
    pub fn warning(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: "warning", ..self.error(message) }
    }

    fn before(&self) -> &str {
        self.source.text.get(..self.span.start).unwrap_or_default()
    }
}

impl Serialize for Place {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({ "file": self.file(), "line": self.line(), "column": self.column() })
            .serialize(serializer)
    }
}

impl From<Diagnostic> for InvalidPolicy {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for InvalidPolicy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.iter().map(|each| each.render(false)).collect::<Vec<_>>().join("\n\n"))
    }
}

impl std::error::Error for InvalidPolicy {}
