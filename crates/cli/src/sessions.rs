//! `toolbooth sessions`

use crate::options::Options;
use crate::output::{self, Exit, Listing, or_dash};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the sessions that have not ended
    #[command(after_help = "Example:\n  toolbooth sessions list --json")]
    List,
    /// Lift a session's marks, on the record. Its risk level stays, and what it read stays untrusted
    #[command(after_help = "Example:\n  toolbooth sessions clear chat-1 --as lead")]
    Clear {
        /// The session's id, or its name if only one principal uses that
        id: String,
        /// Who is clearing it. It cannot be the principal
        #[arg(long = "as", value_name = "NAME")]
        reviewer: String,
    },
}

pub(crate) fn run(command: &Command, options: &Options) -> anyhow::Result<Exit> {
    let store = options.open_store()?;
    let marks = |marks: &[&str]| or_dash((!marks.is_empty()).then(|| marks.join(", ")));
    if let Command::Clear { id, reviewer } = command {
        let session = store.clear_session(id, reviewer)?;
        return output::say(
            options.json,
            &session,
            format!("{} is cleared of: {}", session.id, marks(&session.marks)),
        );
    }
    let mut listing = Listing::new(
        options.json,
        &["ID", "SESSION", "PRINCIPAL", "RISK", "CALLS", "UNTRUSTED", "LAST SEEN", "MARKS"],
    )?;
    for session in output::or_empty(store.sessions())? {
        listing.row(&session, || {
            [
                session.id.clone(),
                or_dash(session.session.as_ref()),
                or_dash(session.principal.as_ref()),
                session.risk_level.to_string(),
                session.calls.to_string(),
                or_dash(session.untrusted.then_some("yes")),
                output::time(session.last_seen),
                marks(&session.marks),
            ]
        })?;
    }
    Ok(listing.flush().map(|()| Exit::Success)?)
}
