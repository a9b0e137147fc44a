//! `toolbooth mcp`

use std::ffi::OsString;
use std::process::Command;

use anyhow::Context;
use serde_json::Value;
use toolbooth::{Booth, Principal, RiskLevel};
use toolbooth_gateway::mcp::{self, Caller, Relay};

use crate::options::Options;
use crate::output::{self, Exit, Usage};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  toolbooth mcp --policy git.yaml --role developer -- mcp-server-git --repository ."
)]
pub(crate) struct Arguments {
    /// The principal's id [default: anonymous]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The principal's role
    #[arg(long)]
    role: Option<String>,
    /// A further attribute of the principal; the value is JSON, or else text
    #[arg(long, value_name = "NAME=VALUE", value_parser = attribute)]
    attribute: Vec<(String, Value)>,
    /// An attribute for rules to read as `context.NAME`, such as cwd=/home/me/app
    #[arg(long, value_name = "NAME=VALUE", value_parser = attribute)]
    context: Vec<(String, Value)>,
    /// The session [default: one for the principal, across servers and restarts]
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// The session's risk level
    #[arg(long, default_value = "low", value_name = "LEVEL")]
    risk_level: RiskLevel,
    /// The server, with its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    server: Vec<OsString>,
}

pub(crate) fn run(arguments: Arguments, options: &Options) -> anyhow::Result<Exit> {
    let Arguments { user, role, attribute, context, session, risk_level, server } = arguments;
    let named = user
        .map(|id| ("id".to_owned(), id.into()))
        .into_iter()
        .chain(role.map(|role| ("role".to_owned(), role.into())));
    let principal = attribute
        .into_iter()
        .chain(named)
        .fold(Principal::default(), |principal, (name, value)| principal.with(&name, value));
    let booth = Booth::new(options.load_policy()?, options.open_store()?);
    if !booth.policy().admits(principal.role()) {
        let roles = booth.policy().roles().collect::<Vec<_>>().join(", ");
        output::warn(&format!("every call will be denied as unknown_role: give --role with one of {roles}"));
    }
    if let Err(cause) = booth.store().ensure() {
        output::warn(&format!("every call will be denied until the store answers: {cause}"));
    }

    let (program, rest) = server.split_first().ok_or(Usage("give the server's command after `--`".into()))?;
    let relay =
        Relay::new(booth, Caller { principal, session, risk_level, context: context.into_iter().collect() });
    let status = mcp::proxy(relay, Command::new(program).args(rest))
        .with_context(|| format!("cannot run {}", program.display()))?;
    match status.filter(|status| !status.success()) {
        Some(status) => anyhow::bail!("the server stopped ({status})"),
        None => Ok(Exit::Success),
    }
}

pub(crate) fn attribute(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), toolbooth::json::parse(value.as_bytes()).unwrap_or_else(|_| value.into())))
}
