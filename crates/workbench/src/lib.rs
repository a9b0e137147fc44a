//! Testing a policy before it ships, and learning from its log.
//!
//! | module | from | to |
//! | --- | --- | --- |
//! | [`suite`], [`eval`] | scenarios | failures, figures and the release gate |
//! | [`redteam`] | a policy | scenarios that attack it |
//! | [`lint`] | a policy | rules that cannot matter, and dangerous catalogs |
//! | [`replay`] | the log and a new policy | what would change |
//! | [`sample`] | the log and reviewers' marks | the rates of wrong verdicts |
//! | [`case`] | a record | a scenario |
//! | [`suggest`] | reviewers' answers | a rule |
//! | [`evidence`] | the log | a period's figures for an auditor |
//!
//! Every verdict here comes from the production engine, and no tool is ever called.

pub mod case;
pub mod eval;
pub mod evidence;
mod index;
pub mod lint;
mod logic;
pub mod redteam;
pub mod replay;
pub mod sample;
pub mod suggest;
pub mod suite;

use std::path::{Path, PathBuf};

use toolbooth::Decision;
use toolbooth::policy::Diagnostic;
use toolbooth::store::Header;

/// The decisions, from the loosest to the strictest.
pub const DECISIONS: [Decision; 3] = [Decision::Approved, Decision::RequiresConfirmation, Decision::Denied];

/// Why the workbench cannot do what it is asked.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each says it in its message")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    /// A suite has mistakes.
    #[error("{}", .0.iter().map(|each| each.render(false)).collect::<Vec<_>>().join("\n\n"))]
    Suite(Vec<Diagnostic>),
    #[error("{0}")]
    BadRequest(String),
    #[error(transparent)]
    Policy(#[from] toolbooth::LoadError),
    #[error(transparent)]
    Store(#[from] toolbooth::store::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    fn unreadable(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Unreadable { path: path.to_owned(), cause }
    }
}

/// "1 rule", or "2 rules".
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The rule that a verdict cites, or else its code.
fn cause(header: &Header) -> String {
    header.policy_rule_cited.clone().or(header.reason_code.map(|code| code.to_string())).unwrap_or_default()
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Whether an argument of this name says which thing is meant, so that its size and its past values mean nothing.
fn is_identifier(name: &str) -> bool {
    let last = name.rsplit(['_', '-']).next().unwrap_or(name).to_lowercase();
    ["id", "ids", "number", "no", "key", "uuid"].contains(&last.as_str())
        || name.ends_with("Id")
        || name.ends_with("ID")
}

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2027);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
