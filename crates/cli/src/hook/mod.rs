//! `toolbooth hook`

pub(crate) mod command_line;
pub(crate) mod install;
pub(crate) mod locations;

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::Value;
use toolbooth::policy::Period;
use toolbooth::{Body, Booth, Event, MAX_EVENT_BYTES, ReasonCode, RiskLevel, Store, Verdict};
use toolbooth_gateway::hooks::{self, Host, Reply, Request, Surroundings};

use crate::caller::Caller;
use crate::options::{self, Options};
use crate::output::{self, Exit};

/// With this set, the verdict goes to standard error too, so that `doctor` can run a hook just as it is installed.
pub(crate) const SHOW_VERDICT: &str = "TOOLBOOTH_SHOW_VERDICT";

/// Each process reads the journal whole, which up to this size costs less than one wait for the disk.
const SHORT_JOURNAL_BYTES: u64 = 512 << 10;

/// Exit status 2 is how every host is told to block.
const BLOCK: Exit = Exit::Usage;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add toolbooth to a coding agent's settings
    Install(install::Install),
    /// Take toolbooth out of a coding agent's settings
    Uninstall(install::Target),
    /// Answer one hook event of Claude Code, from standard input
    ClaudeCode(Arguments),
    /// The same for Codex
    Codex(Arguments),
    /// The same for Cursor
    Cursor(Arguments),
    /// The same for Gemini CLI
    Gemini(Arguments),
}

#[derive(clap::Args)]
#[command(after_help = "\
The host runs this; `toolbooth hook install` sets that up. With --json it prints the verdict, not the host's reply.
Exit status: 0 with an answer, 2 on any failure, which the host takes as a refusal.

Example:
  echo '{\"hook_event_name\":\"PreToolUse\",\"tool_name\":\"Bash\",\"tool_input\":{\"command\":\"rm -rf ~\"}}' |
    toolbooth hook claude-code --json")]
pub(crate) struct Arguments {
    /// The principal's id [default: the host's name]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    #[command(flatten)]
    caller: Caller,
    /// A further folder that counts as part of the project
    #[arg(long, value_name = "FOLDER")]
    workspace: Vec<PathBuf>,
    /// The session's risk level
    #[arg(long, default_value = "low", value_name = "LEVEL")]
    risk_level: RiskLevel,
    /// Nobody is there to ask, so a held call goes to the review queue
    #[arg(long, env = "TOOLBOOTH_NO_ASK", value_parser = clap::builder::FalseyValueParser::new())]
    no_ask: bool,
    /// Block everything unless the policy has this digest
    #[arg(long, value_name = "DIGEST")]
    policy_digest: Option<String>,
    /// Block if there is no verdict after this long. Keep it below the host's time-out
    #[arg(long, default_value = "25s", value_name = "DURATION")]
    deadline: Period,
}

/// Shared with the thread that keeps the deadline.
static REQUEST: OnceLock<Request> = OnceLock::new();

pub(crate) fn run(command: Command, options: &Options) -> Result<Exit> {
    let (host, arguments) = match command {
        Command::Install(arguments) => return install::install(&arguments, options),
        Command::Uninstall(target) => return install::uninstall(&target, options),
        Command::ClaudeCode(arguments) => (Host::ClaudeCode, arguments),
        Command::Codex(arguments) => (Host::Codex, arguments),
        Command::Cursor(arguments) => (Host::Cursor, arguments),
        Command::Gemini(arguments) => (Host::Gemini, arguments),
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        block_after(arguments.deadline.0.unsigned_abs(), options.json)?;
        match read(host, options)? {
            Some(mut request) => {
                request.can_ask &= !arguments.no_ask;
                respond(host, REQUEST.get_or_init(|| request), &arguments, options)
            }
            // With `failClosed`, Cursor takes silence for a failure.
            None => print((host == Host::Cursor).then(|| serde_json::json!({}))),
        }
    }));
    let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("an internal error"))) else {
        return Ok(Exit::Success);
    };
    output::warn("this is blocked, because the guard failed:");
    output::report(&error);
    withhold(options.json);
    Ok(BLOCK)
}

pub(crate) fn host_parser() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::ALL.map(Host::name))
        .try_map(|name| Host::ALL.into_iter().find(|host| host.name() == name).ok_or("unknown host"))
}

/// After a call, the exit status alone would leave the result with the agent.
fn withhold(is_json: bool) {
    let notice = "toolbooth: the guard failed, so this is blocked. Tell the user to run `toolbooth doctor`.";
    let request = REQUEST.get().filter(|_| !is_json);
    drop(print(request.and_then(|request| Reply::Block(notice.into()).encode(request))));
}

fn block_after(deadline: Duration, is_json: bool) -> std::io::Result<()> {
    let watch = move || {
        std::thread::sleep(deadline);
        output::warn(&format!("this is blocked, because there was no verdict within {deadline:?}"));
        withhold(is_json);
        std::process::exit(BLOCK as i32);
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

fn read(host: Host, options: &Options) -> Result<Option<Request>> {
    let mut payload = Vec::new();
    options::open_input(None)?.take(MAX_EVENT_BYTES as u64 + 1).read_to_end(&mut payload)?;
    Request::parse(host, &payload).or_else(|cause| {
        let verdict =
            Booth::new(options.load_policy()?, options.open_store()?).refuse(cause.clone(), &payload);
        show(&verdict, options)?;
        Err(cause.into())
    })
}

fn respond(named: Host, request: &Request, arguments: &Arguments, options: &Options) -> Result<()> {
    let store = options.open_store()?;
    store.open_meanwhile();
    let policy = options.load_policy()?;
    if arguments.policy_digest.as_ref().is_some_and(|pinned| !pinned.eq_ignore_ascii_case(policy.digest())) {
        let (path, host) = (options.policy_path().display(), named.name());
        anyhow::bail!(
            "{path} has changed since it was pinned; if you changed it, run `toolbooth hook install {host} --pin` again"
        );
    }
    let booth = Booth::new(policy, store);
    let (verdict, reply) =
        hooks::answer(&booth, request, template(named, request, arguments, options, booth.store()));
    leave(booth);
    show(&verdict, options)?;
    anyhow::ensure!(verdict.reason_code != ReasonCode::GuardUnavailable, "{}", verdict.reason);
    print(reply.encode(request).filter(|_| !options.json))
}

/// Closing a SQLite store folds its journal into the database, and the next process starts a new one: four waits
/// for the disk, beside the one of the commit. The record is safe either way, so a short journal is left as it is.
fn leave(booth: Booth) {
    let journal =
        booth.store().path().map(|database| [database.as_os_str(), "-wal".as_ref()].join("".as_ref()));
    if journal
        .and_then(|journal| std::fs::metadata(journal).ok())
        .is_some_and(|file| file.len() < SHORT_JOURNAL_BYTES)
    {
        std::mem::forget(booth);
    }
}

fn template(
    named: Host,
    request: &Request,
    arguments: &Arguments,
    options: &Options,
    store: &Store,
) -> Event {
    let home = dirs::home_dir();
    let own_settings = home.as_deref().map(|home| request.host.user_settings(home));
    let absolute = |path: &PathBuf| std::path::absolute(path).ok();
    let project = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
    let surroundings = Surroundings {
        home,
        folders: project.iter().chain(&arguments.workspace).filter_map(absolute).collect(),
        guarded: locations::guarded(options).into_iter().chain(own_settings).collect(),
    };
    let mut context = surroundings.context(request, store);
    context.extend(arguments.caller.context());
    let usual_id = (!arguments.caller.attributes().contains_key("id")).then(|| named.name());
    Event {
        principal: arguments.caller.principal(arguments.user.as_deref().or(usual_id)),
        context,
        risk_level: arguments.risk_level,
        ..Event::new(Body::Reply(Default::default()))
    }
}

fn show(verdict: &Verdict, options: &Options) -> Result<()> {
    if std::env::var_os(SHOW_VERDICT).is_some() {
        writeln!(std::io::stderr(), "{}", serde_json::to_string(verdict)?)?;
    }
    print(options.json.then(|| serde_json::to_value(verdict)).transpose()?)
}

fn print(reply: Option<Value>) -> Result<()> {
    reply.map_or(Ok(()), |reply| crate::print(format!("{reply}\n").as_bytes()).map(drop))
}
