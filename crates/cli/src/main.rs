//! The `toolbooth` command.

mod approvals;
mod audit;
mod caller;
mod check;
mod console;
mod demo;
mod doctor;
mod hook;
mod init;
mod keys;
mod lint;
mod logs;
mod mcp;
mod models;
mod options;
mod output;
mod pins;
mod prompt;
mod scan;
mod serve;
mod sessions;
mod store;
mod times;
mod workbench;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use options::Options;
use output::Exit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A firewall between LLM agents and their tools.
#[derive(Parser)]
#[command(name = "toolbooth", version, max_term_width = 110)]
#[command(after_help = "Examples:\n  toolbooth demo\n  toolbooth init --preset coding-agent")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run an example conversation through the real engine and a scratch store
    Demo(demo::Arguments),
    /// Write a policy: a preset, or a draft for your tools
    Init(init::Arguments),
    /// Prove that the guard is on, with probes through each front
    Doctor(doctor::Arguments),
    /// Judge events, one verdict each
    Check(check::Arguments),
    /// Check that a policy loads, and warn of rules that cannot matter and of dangerous catalogs
    Lint(lint::Arguments),
    /// Run suites of scenarios, or attack the policy, and compare with an earlier run
    Eval(workbench::eval::Arguments),
    /// List the recorded verdicts that another policy would change
    Replay(workbench::replay::Arguments),
    /// Propose the narrowest rules for calls that reviewers always approve
    Suggest(workbench::suggest::Arguments),
    /// Stand between an MCP client and its servers, over standard input and output
    Mcp(mcp::Arguments),
    /// Guard a coding agent: Claude Code, Codex, Cursor or Gemini CLI
    #[command(after_help = "Example:\n  toolbooth hook install claude-code")]
    #[command(subcommand)]
    Hook(hook::Command),
    /// Run the gate as a service that a team shares
    Serve(Box<serve::Arguments>),
    /// Keys for the service
    #[command(after_help = "Example:\n  toolbooth keys create app --scope backend")]
    #[command(subcommand)]
    Keys(keys::Command),
    /// Find injections, personal data and data-subject requests in files or rows
    Scan(scan::Arguments),
    /// The review queue
    #[command(
        after_help = "Examples:\n  toolbooth approvals list\n  toolbooth approvals approve ap_1f0c9a7e5b3d2846 --as lead"
    )]
    #[command(subcommand)]
    Approvals(approvals::Command),
    /// The pinned definitions of MCP servers' tools
    #[command(after_help = "Example:\n  toolbooth pins list")]
    #[command(subcommand)]
    Pins(pins::Command),
    /// Sessions and their marks
    #[command(after_help = "Example:\n  toolbooth sessions list")]
    #[command(subcommand)]
    Sessions(sessions::Command),
    /// The log
    #[command(after_help = "Examples:\n  toolbooth audit list --since 2h\n  toolbooth audit verify")]
    #[command(subcommand)]
    Audit(audit::Command),
    /// The store itself: set-up, keys, and moving to PostgreSQL
    #[command(after_help = "Example:\n  toolbooth store status")]
    #[command(subcommand)]
    Store(store::Command),
    /// Print a prompt of the model judge, or one for the agent itself
    Prompt(prompt::Arguments),
    /// Print the JSON Schema of a policy file, for editors
    #[command(after_help = "Example:\n  toolbooth schema > policy.schema.json")]
    Schema,
    /// Print completions for a shell
    #[command(
        after_help = "Examples:\n  toolbooth completions bash > ~/.local/share/bash-completion/completions/toolbooth\n  toolbooth completions zsh > ~/.zfunc/_toolbooth\n  toolbooth completions fish > ~/.config/fish/completions/toolbooth.fish"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    // A panic's message can quote the text being judged, and standard error often ends up in a log.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        output::warn(&format!("internal error at {place}"));
    }));
    let Cli { command, options } = Cli::parse();
    let outcome = match command {
        Command::Demo(arguments) => demo::run(&arguments, &options),
        Command::Check(arguments) => check::run(&arguments, &options),
        Command::Lint(arguments) => lint::run(&arguments, &options),
        Command::Eval(arguments) => workbench::eval::run(&arguments, &options),
        Command::Replay(arguments) => workbench::replay::run(&arguments, &options),
        Command::Suggest(arguments) => workbench::suggest::run(&arguments, &options),
        Command::Mcp(arguments) => mcp::run(arguments, &options),
        Command::Init(arguments) => init::run(&arguments, &options),
        Command::Doctor(arguments) => doctor::run(&arguments, &options),
        Command::Hook(command) => hook::run(command, &options),
        Command::Serve(arguments) => serve::run(&arguments, &options),
        Command::Keys(command) => keys::run(command, &options),
        Command::Scan(arguments) => scan::run(&arguments, &options),
        Command::Approvals(command) => approvals::run(command, &options),
        Command::Pins(command) => pins::run(&command, &options),
        Command::Sessions(command) => sessions::run(&command, &options),
        Command::Audit(command) => audit::run(command, &options),
        Command::Store(command) => store::run(&command, &options),
        Command::Prompt(arguments) => prompt::run(&arguments, &options),
        Command::Schema => print(format!("{:#}\n", toolbooth::Policy::json_schema()).as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "toolbooth", &mut script);
            print(&script)
        }
    };
    ExitCode::from(outcome.unwrap_or_else(|error| output::report(&error)) as u8)
}

fn print(text: &[u8]) -> anyhow::Result<Exit> {
    Ok(std::io::stdout().write_all(text).map(|()| Exit::Success)?)
}
