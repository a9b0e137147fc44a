//! `toolbooth approvals`

use serde::Serialize;
use serde_json::Value;
use toolbooth::Answer;
use toolbooth::review::{Reuse, Status, Ticket};

use crate::options::Options;
use crate::output::{self, Exit, Listing, or_dash, shorten};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List what waits for a person
    #[command(after_help = "Example:\n  toolbooth approvals list --all")]
    List {
        /// Also those that were answered, used or have expired
        #[arg(long)]
        all: bool,
    },
    /// Show a ticket whole
    #[command(after_help = "Example:\n  toolbooth approvals show ap_1f0c9a7e5b3d2846")]
    Show {
        /// The ticket's `approval_id`
        id: String,
    },
    /// Approve a ticket. The same call, sent again, then passes once
    #[command(
        after_help = "Example:\n  toolbooth approvals approve ap_1f0c9a7e5b3d2846 --as lead --arguments '{\"amount\": 400}'"
    )]
    Approve {
        #[command(flatten)]
        review: Review,
        /// All the arguments to run in place of those sent. They are judged afresh
        #[arg(long, value_name = "JSON", value_parser = |text: &str| toolbooth::json::parse(text.as_bytes()))]
        arguments: Option<Value>,
        /// Let identical calls pass too: until the session ends, or for a time such as 2h
        #[arg(long = "for", value_name = "session|DURATION")]
        reuse: Option<Reuse>,
    },
    /// Refuse a ticket, or take back an approval that has not been used
    #[command(
        after_help = "Example:\n  toolbooth approvals deny ap_1f0c9a7e5b3d2846 --as lead --note 'not our customer'"
    )]
    Deny {
        #[command(flatten)]
        review: Review,
    },
}

#[derive(clap::Args)]
pub(crate) struct Review {
    /// The ticket's `approval_id`
    id: String,
    /// Who is reviewing. It cannot be the principal
    #[arg(long = "as", value_name = "NAME")]
    reviewer: String,
    /// Why, for the record
    #[arg(long)]
    note: Option<String>,
}

/// A ticket under the name that verdicts give its id.
#[derive(Serialize)]
struct Shown<'a> {
    approval_id: &'a str,
    #[serde(flatten)]
    ticket: &'a Ticket,
}

pub(crate) fn run(command: Command, options: &Options) -> anyhow::Result<Exit> {
    let store = options.open_store()?;
    let (Review { id, reviewer, note }, answer) = match command {
        Command::List { all } => return list(&output::or_empty(store.tickets(!all))?, options),
        Command::Show { id } => return output::show(options.json, &shown(&store.ticket(&id)?)),
        Command::Approve { review, arguments, reuse } => {
            (review, Answer { arguments, reuse: reuse.unwrap_or_default(), ..Answer::approve("") })
        }
        Command::Deny { review } => (review, Answer::deny("")),
    };
    let ticket = store.answer(&id, Answer { reviewer, note, ..answer })?;
    let state = match ticket.status {
        Status::Pending => "needs one more reviewer".to_owned(),
        Status::Approved if ticket.expires_at.is_none() => "is closed".to_owned(),
        Status::Approved if ticket.edited_arguments.is_some() => {
            "is approved; the edited arguments pass every gate again when the call is resent".to_owned()
        }
        status => format!("is {status}"),
    };
    output::say(options.json, &shown(&ticket), format!("{} {state}", ticket.id))
}

fn list(tickets: &[Ticket], options: &Options) -> anyhow::Result<Exit> {
    let mut listing = Listing::new(options.json, &["ID", "STATUS", "OPENED", "PRINCIPAL", "WHAT", "WHY"])?;
    for ticket in tickets {
        listing.row(&shown(ticket), || {
            let status = match ticket.status {
                Status::Pending if ticket.reviewers_needed > 1 => {
                    format!("pending {}/{}", ticket.reviews.len(), ticket.reviewers_needed)
                }
                status => status.to_string(),
            };
            let what = match (ticket.edited_arguments.as_ref().or(ticket.arguments.as_ref()), ticket.due_at) {
                (Some(arguments), _) => format!("{} {arguments}", or_dash(ticket.tool.as_ref())),
                (None, Some(due)) => {
                    format!("{} request, due {}", or_dash(ticket.request_kind.as_ref()), output::time(due))
                }
                (None, None) => {
                    format!("{}: {}", ticket.kind, or_dash(ticket.text.as_ref().or(ticket.tool.as_ref())))
                }
            };
            [
                ticket.id.clone(),
                status,
                output::time(ticket.created_at),
                ticket.principal.clone(),
                shorten(&what, 72),
                shorten(&ticket.reason, 120),
            ]
        })?;
    }
    Ok(listing.flush().map(|()| Exit::Success)?)
}

fn shown(ticket: &Ticket) -> Shown<'_> {
    Shown { approval_id: &ticket.id, ticket }
}
