//! `toolbooth store`

use anyhow::Result;
use serde_json::json;

use crate::options::Options;
use crate::output::{self, Exit};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check quickly that the store can decide. `audit verify` reads every record
    #[command(after_help = "Example:\n  toolbooth store status --json")]
    Status,
    /// Create the store and its key, or bring an older one to this version's format
    #[command(
        after_help = "Example:\n  toolbooth store init --store postgres://gate@db.internal/gate --keys /etc/toolbooth"
    )]
    Init,
    /// Move a SQLite store to PostgreSQL. The old one can then be read, and denies every event
    #[command(
        after_help = "Example:\n  toolbooth store migrate --store toolbooth.db --to postgres://gate@db.internal/gate"
    )]
    Migrate {
        /// A database that has no store yet
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Add a secret to the key file, for every node to have before it is used
    #[command(after_help = "Example:\n  toolbooth store add-key")]
    AddKey,
    /// Sign and encrypt with a new secret from now on
    #[command(
        after_help = "Example:\n  toolbooth store add-key    # with several machines: then copy the key file to each\n  toolbooth store rotate-key --as alice"
    )]
    RotateKey {
        /// Who is rotating it, for the record
        #[arg(long = "as", value_name = "NAME")]
        person: String,
    },
}

pub(crate) fn run(command: &Command, options: &Options) -> Result<Exit> {
    let store = options.open_store()?;
    match command {
        Command::Status | Command::Init => {
            if matches!(command, Command::Init) {
                store.ensure()?;
            }
            let mut status = json!({ "store": store.location(), "key_file": store.key_file() });
            if let (Some(status), serde_json::Value::Object(health)) =
                (status.as_object_mut(), json!(store.health()?))
            {
                status.extend(health);
            }
            output::show(options.json, &status)
        }
        Command::Migrate { to } => {
            let target = options.open_store_at(to)?;
            let verified = store.migrate_to(&target)?;
            let key_file = target.key_file().map(|path| path.display().to_string()).unwrap_or_default();
            let text = format!(
                "{} records verify at {}; give every node {key_file}",
                verified.records,
                target.location()
            );
            output::say(
                options.json,
                &json!({ "records": verified.records, "store": target.location(), "key_file": key_file }),
                text,
            )
        }
        Command::AddKey => {
            let key = store.add_key()?.to_string();
            let key_file = store.key_file().map(|path| path.display().to_string()).unwrap_or_default();
            let text = format!("give every node {key_file}, then run `toolbooth store rotate-key --as NAME`");
            output::say(options.json, &json!({ "public_key": key, "key_file": key_file }), text)
        }
        Command::RotateKey { person } => {
            let key = store.rotate_key(person)?.to_string();
            output::say(
                options.json,
                &json!({ "public_key": key }),
                format!("the log is now signed by {key}"),
            )
        }
    }
}
