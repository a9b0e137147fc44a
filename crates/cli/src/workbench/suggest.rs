//! `toolbooth suggest`

use anyhow::Result;
use jiff::Timestamp;
use toolbooth_workbench::counted;
use toolbooth_workbench::suggest::{self, Effect, Suggestion};

use super::{line, sorted};
use crate::options::Options;
use crate::output::{self, Exit, Listing};
use crate::times::moment;

#[derive(clap::Args)]
#[command(after_help = "The policy file is not changed.\n\nExample:\n  toolbooth suggest --since 30d")]
pub(crate) struct Arguments {
    /// Only reviews from this far back or this date, such as 30d or 2027-01-01
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// How many approvals a rule must rest on
    #[arg(long, default_value = "5", value_name = "COUNT")]
    min_approvals: std::num::NonZeroUsize,
}

pub(crate) fn run(Arguments { since, min_approvals }: &Arguments, options: &Options) -> Result<Exit> {
    let suggestions =
        suggest::suggest(&options.open_store()?, options.policy_path(), *since, min_approvals.get())
            .map_err(sorted)?;
    if suggestions.is_empty() {
        output::warn(&format!(
            "no rule would have spared {} without passing a call that was refused",
            counted(min_approvals, "review")
        ));
    }
    let mut listing = Listing::new(options.json, &[])?;
    for suggestion in &suggestions {
        if options.json {
            listing.row(suggestion, || [])?;
        } else {
            described(suggestion).into_iter().try_for_each(|text| line(&mut listing, text))?;
        }
    }
    Ok(listing.flush().map(|()| Exit::Success)?)
}

fn described(suggestion: &Suggestion) -> Vec<String> {
    let Suggestion { tool, role, approved, refused, unconstrained, replay, .. } = suggestion;
    let Effect { reviews_spared, also_loosened, tightened } = replay;
    let role = role.as_ref().map(|role| format!(" by {role}")).unwrap_or_default();
    let mut lines = vec![
        format!(
            "# {tool}{role}: reviewers approved {}, and refused or edited {refused}.",
            counted(approved, "call")
        ),
        format!(
            "# Replay: {} spared, {} loosened, {tightened} tightened. No refused call passes.",
            counted(reviews_spared, "review"),
            counted(also_loosened, "other call")
        ),
    ];
    lines.extend(
        (!unconstrained.is_empty()).then(|| format!("# Any value passes in: {}.", unconstrained.join(", "))),
    );
    lines.extend(suggestion.to_yaml().lines().chain([""]).map(str::to_owned));
    lines
}
