//! `toolbooth lint`

use std::path::PathBuf;

use toolbooth::LoadError;
use toolbooth::policy::{Counts, Diagnostic};

use crate::options::Options;
use crate::output::{self, Exit, Listing};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if the policy loads, 2 if not.\n\nExample:\n  toolbooth lint --deny-warnings"
)]
pub(crate) struct Arguments {
    /// The policy, in place of --policy
    file: Option<PathBuf>,
    /// Exit with 2 on a warning too
    #[arg(long)]
    deny_warnings: bool,
}

pub(crate) fn run(arguments: &Arguments, options: &Options) -> anyhow::Result<Exit> {
    let path = arguments.file.as_deref().unwrap_or(options.policy_path());
    let policy = match toolbooth::load_policy(path) {
        Err(LoadError::Invalid(invalid)) => return print(&invalid.0, options).map(|()| Exit::Usage),
        loaded => loaded?,
    };
    let warnings = toolbooth_workbench::lint::warnings(&policy);
    print(&warnings, options)?;
    if !options.json {
        let Counts { tools, rules, business_rules, limits } = policy.counts();
        let counts =
            format!("tools: {tools}, rules: {rules}, business rules: {business_rules}, limits: {limits}");
        output::say(false, &(), format!("{} loads ({counts})", path.display()))?;
    }
    Ok(if arguments.deny_warnings && !warnings.is_empty() { Exit::Usage } else { Exit::Success })
}

fn print(diagnostics: &[Diagnostic], options: &Options) -> anyhow::Result<()> {
    if !options.json {
        output::diagnostics(diagnostics);
        return Ok(());
    }
    let mut listing = Listing::new(true, &[])?;
    diagnostics.iter().try_for_each(|diagnostic| listing.row(diagnostic, || []))?;
    Ok(listing.flush()?)
}
