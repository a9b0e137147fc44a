//! The commands of the policy workbench, and what they share.

pub(crate) mod eval;
mod eval_page;
pub(crate) mod evidence;
pub(crate) mod explain;
pub(crate) mod replay;
pub(crate) mod sample;
pub(crate) mod suggest;

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use toolbooth::{Decision, LoadError, Policy};
use toolbooth_workbench::Error;

use crate::options::Options;
use crate::output::{self, Exit, Listing, Usage};

/// A shadow that does not load must not take the guard down with it.
pub(crate) fn with_shadow(policy: Policy, shadow: Option<&Path>) -> Policy {
    match shadow.map(|path| (path, toolbooth::load_policy(path))) {
        None => policy,
        Some((_, Ok(shadow))) => policy.with_shadow(&shadow),
        Some((path, Err(_))) => {
            let path = path.display();
            output::warn(&format!(
                "the shadow policy does not load, and is left out; see `toolbooth lint {path}`"
            ));
            policy
        }
    }
}

/// `audit show ID --as-case`
pub(crate) fn case(id: &str, expected: Option<Decision>, options: &Options) -> Result<Exit> {
    let policy = match toolbooth::load_policy(options.policy_path()) {
        Err(LoadError::Unreadable { .. }) if options.policy.is_none() => None,
        loaded => Some(loaded?),
    };
    let case = toolbooth_workbench::case::of_record(&options.open_store()?, policy.as_ref(), id, expected)
        .map_err(sorted)?;
    case.caveats.iter().for_each(|caveat| output::warn(caveat));
    if options.json {
        output::show(true, &case.suite.to_json())
    } else {
        crate::print(case.suite.to_yaml().as_bytes())
    }
}

/// The error as one of those that the exit status is chosen by.
fn sorted(error: Error) -> anyhow::Error {
    match error {
        Error::Policy(cause) => cause.into(),
        Error::Store(cause) => cause.into(),
        Error::Io(cause) => cause.into(),
        Error::Unreadable { .. } | Error::BadRequest(_) => Usage(error.to_string()).into(),
        Error::Suite(_) => error.into(),
    }
}

/// It shows only on a terminal.
fn progress(length: Option<u64>, unit: &str) -> ProgressBar {
    let template = length.map_or(format!("{{spinner}} {{human_pos}} {unit}"), |_| {
        format!("{{bar:40}} {{pos}}/{{len}} {unit}")
    });
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar()))
}

fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}

/// One line for people, which also ends the table above it.
fn line(listing: &mut Listing, text: impl Into<String>) -> io::Result<()> {
    listing.row(&(), || [text.into()])
}

fn percent(share: Option<f64>) -> String {
    share.map_or_else(|| "-".to_owned(), |share| format!("{:.1}%", 100.0 * share))
}

fn word(decision: Decision) -> &'static str {
    if decision == Decision::RequiresConfirmation { "held" } else { decision.as_str() }
}
