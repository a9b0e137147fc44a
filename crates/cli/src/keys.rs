//! `toolbooth keys`

use toolbooth::policy::Period;
use toolbooth_gateway::serve::keys::{self, Created, NewKey};
use toolbooth_gateway::serve::{Grant, Scope};

use crate::caller::Caller;
use crate::options::Options;
use crate::output::{self, Exit, Listing, or_dash};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a key, and print it this once
    #[command(
        after_help = "Example:\n  toolbooth keys create refund-bot --scope agent --role support --expires 90d"
    )]
    Create(Create),
    /// List keys, without their secrets
    #[command(after_help = "Example:\n  toolbooth keys list --json")]
    List,
    /// Revoke a key. A running service refuses it at once
    #[command(after_help = "Example:\n  toolbooth keys revoke refund-bot")]
    Revoke {
        /// Its id, or a name, for every key of that name
        #[arg(value_name = "ID|NAME")]
        which: String,
    },
}

#[derive(clap::Args)]
pub(crate) struct Create {
    /// The principal that an agent key is; else the name that records give its holder
    name: String,
    /// agent, backend, reviewer, auditor, admin or monitor. A reviewer or auditor may reveal what --role is cleared for
    #[arg(long)]
    scope: Scope,
    #[command(flatten)]
    caller: Caller,
    /// Let an agent key set `context.NAME` for itself
    #[arg(long, value_name = "NAME")]
    own_context: Vec<String>,
    /// How long it lasts, such as 90d [default: until it is revoked]
    #[arg(long, value_name = "DURATION")]
    expires: Option<Period>,
}

pub(crate) fn run(command: Command, options: &Options) -> anyhow::Result<Exit> {
    let store = options.open_store()?;
    let listed = match command {
        Command::Create(Create { name, scope, caller, own_context, expires }) => {
            if scope == Scope::Agent || caller.role.is_some() {
                warn_of_role(scope, caller.role.as_deref(), options);
            }
            let (attributes, context) = (caller.attributes(), caller.context());
            let new = NewKey {
                grant: Grant { role: caller.role, attributes, context, own_context },
                expires_at: expires.map(keys::expiry),
                ..NewKey::new(name, scope)
            };
            let (key, secret) = keys::create(&store, new)?;
            if !options.json {
                output::warn(&format!(
                    "made the {scope} key {} for {}. It is not shown again:",
                    key.id, key.name
                ));
            }
            return output::say(options.json, &Created { key: secret.clone(), about: key }, secret);
        }
        Command::List => keys::list(&store)?,
        Command::Revoke { which } => keys::revoke(&store, &which, None)?,
    };
    let mut listing = Listing::new(options.json, &["ID", "NAME", "SCOPE", "ROLE", "MADE", "STATUS"])?;
    for key in &listed {
        listing.row(key, || {
            let status = match (key.revoked_at, key.expires_at) {
                (Some(time), _) => format!("revoked {}", output::time(time)),
                (None, Some(time)) if key.is_live() => format!("expires {}", output::time(time)),
                (None, Some(time)) => format!("expired {}", output::time(time)),
                (None, None) => "live".to_owned(),
            };
            let (role, made) = (or_dash(key.grant.role.as_ref()), output::time(key.created_at));
            [key.id.clone(), key.name.clone(), key.scope.to_string(), role, made, status]
        })?;
    }
    Ok(listing.flush().map(|()| Exit::Success)?)
}

/// The command needs no policy, but one that is at hand shows a key that cannot work as it is meant to.
fn warn_of_role(scope: Scope, role: Option<&str>, options: &Options) {
    if let Some(policy) = options.load_policy().ok().filter(|policy| !policy.admits(role)) {
        let roles = policy.roles().collect::<Vec<_>>().join(", ");
        let effect = match scope {
            Scope::Reviewer | Scope::Auditor => "this key will not be able to reveal masked values",
            _ => "this key's events will be denied as unknown_role",
        };
        output::warn(&format!("{effect}: give --role with one of {roles}"));
    }
}
