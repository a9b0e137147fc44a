//! `toolbooth prompt`

use std::path::PathBuf;

use toolbooth::{Booth, Duty, Prompt};

use crate::options::{self, Options};
use crate::output::{self, Exit, Usage};

#[derive(clap::Args)]
#[command(
    after_help = "No model is called, and nothing is stored.\n\nExamples:\n  toolbooth prompt authorize events.jsonl\n  toolbooth prompt assistant --role support"
)]
pub(crate) struct Arguments {
    /// authorize, privacy, business_rules or screen; or assistant, a system prompt for the agent
    duty: String,
    /// Events, or - for standard input. The last fills the prompt [default: leave a slot for the case]
    events: Option<PathBuf>,
    /// For `assistant`: list only the tools that this role can use
    #[arg(long)]
    role: Option<String>,
}

pub(crate) fn run(Arguments { duty, events, role }: &Arguments, options: &Options) -> anyhow::Result<Exit> {
    let policy = options.load_policy()?;
    if duty.eq_ignore_ascii_case("assistant") {
        if role.is_some() && !policy.admits(role.as_deref()) {
            return Err(Usage("the policy has no such role".into()).into());
        }
        let system = toolbooth::assistant_prompt(&policy, role.as_deref());
        return if options.json {
            output::show(true, &serde_json::json!({ "system": system }))
        } else {
            crate::print(system.as_bytes())
        };
    }
    let duty: Duty = duty.parse().map_err(|problem| Usage(format!("{problem}, `assistant`")))?;
    let events = events
        .as_deref()
        .map(|path| anyhow::Ok(toolbooth_gateway::jsonl::events(options::open_input(Some(path))?)?));
    let prompt = match events.transpose()?.unwrap_or_default().split_last() {
        None => Prompt::template(&policy, duty),
        Some((event, earlier)) => Booth::preview(&policy, duty, earlier, event)
            .map_err(|reason| Usage(format!("the last event does not reach the duty `{duty}`: {reason}")))?,
    };
    if options.json {
        return output::show(true, &prompt);
    }
    let Prompt { version, system, user, schema } = prompt;
    let user = user.lines().map(output::printable).collect::<Vec<_>>().join("\n");
    crate::print(
        format!("# System ({version})\n\n{system}\n# User\n\n{user}\n\n# Schema\n\n{schema:#}\n").as_bytes(),
    )
}
