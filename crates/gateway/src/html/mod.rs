//! The pieces that the console and standalone reports share: one style sheet, charts, and text that stays text.

pub mod chart;
mod text;

use jiff::Timestamp;
use maud::{DOCTYPE, PreEscaped};
pub use maud::{Markup, html};
use toolbooth::Decision;

pub use text::{Text, is_invisible, visible};

/// The colours, type and components of every page.
pub const STYLE: &str = include_str!("style.css");

/// What a colour means. It is never the only sign of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// Approved, passed, verified.
    Good,
    /// Held, or in doubt.
    Warn,
    /// Denied, failed.
    Bad,
    /// A plain quantity.
    Accent,
    /// Of no consequence.
    Quiet,
}

impl Tone {
    /// The tone of a decision.
    pub fn of(decision: Decision) -> Self {
        match decision {
            Decision::Approved => Self::Good,
            Decision::RequiresConfirmation => Self::Warn,
            Decision::Denied => Self::Bad,
        }
    }

    /// Its class in the style sheet.
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Accent => "accent",
            Self::Quiet => "quiet",
        }
    }
}

/// A page that stands alone as one file: it loads nothing and runs no script.
pub fn report(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { main.page { h1 { (visible(title)) } (body) } }
        }
    };
    page.into_string()
}

/// A titled section.
pub fn card(title: &str, body: Markup) -> Markup {
    html! { section.card { h2 { (title) } (body) } }
}

/// A word or two in a tone.
pub fn pill(tone: Tone, text: &str) -> Markup {
    html! { span.pill.(tone.class()) { (text) } }
}

/// A decision, as a pill.
pub fn badge(decision: Decision) -> Markup {
    let word = match decision {
        Decision::Approved => "Approved",
        Decision::RequiresConfirmation => "Held",
        Decision::Denied => "Denied",
    };
    pill(Tone::of(decision), word)
}

/// A row of headline figures, each under its label.
pub fn stats(figures: &[(&str, String)]) -> Markup {
    html! { dl.stats { @for (label, figure) in figures { div.card { dt { (label) } dd { (figure) } } } } }
}

/// A table that scrolls sideways where it is too wide. `rows` are its `tr` elements.
pub fn table(label: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scrolls tabindex="0" role="group" aria-label=(label) {
            table { thead { tr { @for heading in headings { th scope="col" { (heading) } } } } tbody { (rows) } }
        }
    }
}

/// A time in UTC, which the console's script turns into the reader's own.
pub fn time(time: Timestamp) -> Markup {
    html! { time datetime=(format!("{time:.0}")) { (time.strftime("%Y-%m-%d %H:%M:%S UTC")) } }
}

/// A count, with its thousands set apart.
pub fn count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// A length of time, in its largest unit that reads well.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..59.5 => format!("{seconds:.0} s"),
        ..3570.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}
