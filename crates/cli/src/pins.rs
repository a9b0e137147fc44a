//! `toolbooth pins`

use toolbooth::pins::{self, Pin, Which};

use crate::options::Options;
use crate::output::{self, Exit, Listing, or_dash};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the tools that are pinned, and the changes that wait. `approvals show ID` shows a change
    #[command(after_help = "Example:\n  toolbooth pins list git")]
    List {
        /// Only this server's
        server: Option<String>,
    },
    /// Accept the changes to one tool, or to all of a server's
    #[command(after_help = "Example:\n  toolbooth pins accept git git_commit --as lead")]
    Accept(Choice),
    /// Remove pins, so that whatever the server lists next is pinned
    #[command(after_help = "Example:\n  toolbooth pins forget git git_commit --as lead")]
    Forget(Choice),
}

#[derive(clap::Args)]
pub(crate) struct Choice {
    /// The server's name, as `pins list` shows it
    server: String,
    /// The tool [default: all of them]
    tool: Option<String>,
    /// Who is doing this
    #[arg(long = "as", value_name = "NAME")]
    reviewer: String,
}

pub(crate) fn run(command: &Command, options: &Options) -> anyhow::Result<Exit> {
    let store = options.open_store()?;
    let (pins, done) = match command {
        Command::List { server } => {
            let mut all = output::or_empty(pins::list(&store))?;
            all.retain(|pin| server.as_ref().is_none_or(|server| pin.server == *server));
            (all, None)
        }
        Command::Accept(choice) => {
            (pins::accept(&store, choice.which(), &choice.reviewer)?, Some("accepted"))
        }
        Command::Forget(choice) => {
            (pins::forget(&store, choice.which(), &choice.reviewer)?, Some("forgotten"))
        }
    };
    if pins.is_empty() && done.is_some() {
        output::warn("no change waits, so none was accepted");
        return Ok(Exit::Success);
    }
    let mut listing = Listing::new(options.json, &["SERVER", "TOOL", "STATUS", "PINNED", "TICKET"])?;
    for pin in &pins {
        listing.row(pin, || {
            let ticket = or_dash(pin.changes.last().map(|change| &change.approval_id));
            let status = done.unwrap_or_else(|| status(pin)).to_owned();
            [pin.server.clone(), pin.tool.clone(), status, output::time(pin.pinned_at), ticket]
        })?;
    }
    Ok(listing.flush().map(|()| Exit::Success)?)
}

impl Choice {
    fn which(&self) -> Which<'_> {
        Which { server: &self.server, tool: self.tool.as_deref() }
    }
}

fn status(pin: &Pin) -> &'static str {
    match pin.changes.last() {
        None => "pinned",
        Some(change) if change.is_refused => "refused",
        Some(_) => "changed",
    }
}
