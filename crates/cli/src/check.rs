//! `toolbooth check`

use std::path::PathBuf;

use toolbooth::{Booth, Decision, Store};

use crate::options::{self, Options};
use crate::output::{self, Exit, Listing, or_dash};

#[derive(clap::Args)]
#[command(after_help = "\
Exit status: 0 all approved, 3 one denied, 4 else one held, 2 bad usage or policy, 1 fault.

Example:
  echo '{\"tool\": \"refund\", \"arguments\": {\"amount\": 20}}' | toolbooth check --dry-run --json")]
pub(crate) struct Arguments {
    /// Events as JSON Lines or one JSON document [default: standard input]
    file: Option<PathBuf>,
    /// Keep state in memory, store nothing, and honour each event's `time`
    #[arg(long)]
    dry_run: bool,
    /// Show each gate's and each rule's part in each verdict
    #[arg(long)]
    explain: bool,
}

pub(crate) fn run(arguments: &Arguments, options: &Options) -> anyhow::Result<Exit> {
    let policy = options.load_policy()?;
    let policy = if arguments.explain { policy.explaining() } else { policy };
    let input = options::open_input(arguments.file.as_deref())?;
    let booth =
        Booth::new(policy, if arguments.dry_run { Store::in_memory() } else { options.open_store()? });
    let explains = arguments.explain && !options.json;
    let heading: &[&str] = if explains { &[] } else { &["DECISION", "CODE", "RULE", "APPROVAL", "REASON"] };
    let mut listing = Listing::new(options.json, heading)?;
    let mut strictest = None;
    toolbooth_gateway::jsonl::check(&booth, input, |verdicts| {
        for verdict in verdicts {
            strictest = strictest.max(Some(verdict.decision));
            if explains {
                crate::workbench::explain::print(&mut listing, verdict)?;
                continue;
            }
            listing.row(verdict, || {
                let (rule, approval) =
                    (or_dash(verdict.policy_rule_cited.as_ref()), or_dash(verdict.approval_id.as_ref()));
                [
                    verdict.decision.to_string(),
                    verdict.reason_code.to_string(),
                    rule,
                    approval,
                    verdict.reason.clone(),
                ]
            })?;
        }
        listing.flush()
    })?;
    Ok(match strictest {
        None => {
            output::warn("the input holds no event");
            Exit::Success
        }
        Some(Decision::Approved) => Exit::Success,
        Some(Decision::RequiresConfirmation) => Exit::Held,
        Some(Decision::Denied) => Exit::Denied,
    })
}
