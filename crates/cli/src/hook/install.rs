//! `toolbooth hook install` and `uninstall`

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use toolbooth::{LoadError, Policy};
use toolbooth_gateway::hooks::Host;
use toolbooth_gateway::hooks::settings::{Settings, TIMEOUT_SECONDS};

use super::Command::{ClaudeCode, Codex, Cursor, Gemini};
use super::{command_line, locations};
use crate::options::Options;
use crate::output::{self, Exit, Usage};

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolbooth hook uninstall claude-code")]
pub(crate) struct Target {
    #[arg(value_parser = super::host_parser())]
    host: Host,
    /// Your own settings, for every project, in place of this project's
    #[arg(long)]
    global: bool,
    /// This settings file
    #[arg(long, value_name = "FILE", conflicts_with = "global")]
    settings: Option<PathBuf>,
    /// Print the settings as they would be, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
All else in the settings stays as it is. Running it again updates toolbooth's entries.

Examples:
  toolbooth init --preset coding-agent && toolbooth hook install claude-code
  toolbooth hook install codex --global --policy ~/.config/toolbooth/coding.yaml -- --role developer")]
pub(crate) struct Install {
    #[command(flatten)]
    target: Target,
    /// Block everything once the policy changes, until this is run again
    #[arg(long)]
    pin: bool,
    /// Further options for the hook, as in `toolbooth hook claude-code --help`
    #[arg(last = true, value_name = "OPTION")]
    more: Vec<String>,
}

pub(super) fn install(Install { target, pin, more }: &Install, options: &Options) -> Result<Exit> {
    // A hook that cannot start blocks everything, so all that it needs is tried now.
    let policy = options.load_policy().inspect_err(|error| {
        if matches!(error.downcast_ref(), Some(LoadError::Unreadable { .. })) {
            output::warn("`toolbooth init --preset coding-agent` writes a policy to start from");
        }
    })?;
    let program = locations::program()?;
    let mut words = vec![text_of(&program)?, "hook".into(), target.host.name().into()];
    for (option, value) in locations::as_options(options)? {
        words.extend([option.to_owned(), text_of(&value)?]);
    }
    words.extend(
        pin.then(|| ["--policy-digest".to_owned(), policy.digest().to_owned()]).into_iter().flatten(),
    );
    words.extend(more.iter().cloned());
    check(&words, &policy)?;
    let command = command_line::join(&words)?;
    let next = match target.host {
        Host::ClaudeCode => "Start Claude Code anew",
        Host::Codex => "Codex skips new hooks until you trust them: start it, open /hooks and do so",
        Host::Cursor => "Start Cursor anew",
        Host::Gemini => "Start Gemini CLI anew, in a folder that it trusts",
    };
    edit(
        target,
        options,
        |settings| Ok(settings.install(&command)?),
        |path, is_changed| {
            if is_changed {
                format!("installed in {path}. {next}, then run `toolbooth doctor`")
            } else {
                format!("already installed in {path}")
            }
        },
    )
}

pub(super) fn uninstall(target: &Target, options: &Options) -> Result<Exit> {
    let remove = |settings: &Settings| {
        settings.uninstall();
        Ok(())
    };
    edit(target, options, remove, |path, is_changed| {
        if is_changed { format!("removed from {path}") } else { format!("{path} has no hook of toolbooth's") }
    })
}

/// The text of a settings file, or nothing if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>> {
    match std::fs::File::open(path).and_then(|file| std::io::read_to_string(toolbooth::text_reader(file))) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => Ok(Some(other.map_err(|cause| Usage(format!("cannot read {}: {cause}", path.display())))?)),
    }
}

/// Refuses a hook that would block every call, or none.
fn check(words: &[String], policy: &Policy) -> Result<(), Usage> {
    let parsed = <crate::Cli as clap::Parser>::try_parse_from(words).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().next().and_then(|line| line.strip_prefix("error: "));
        Usage(cause.unwrap_or("only options of the hook go after `--`").to_owned())
    })?;
    let crate::Command::Hook(ClaudeCode(hook) | Codex(hook) | Cursor(hook) | Gemini(hook)) = &parsed.command
    else {
        return Ok(());
    };
    let fault = if parsed.options.json {
        "with --json the hook would print verdicts, which no host heeds".to_owned()
    } else if let Some(roles) = hook.caller.lacks_role_of(policy) {
        format!("every call would be denied: add `-- --role ROLE`, with one of {roles}")
    } else if hook.deadline.0.unsigned_abs().as_secs() >= TIMEOUT_SECONDS {
        format!(
            "--deadline must be under {TIMEOUT_SECONDS}s, after which the host gives up and runs the call"
        )
    } else if hook.workspace.iter().any(|folder| folder.is_relative()) {
        "give --workspace an absolute path: the hook starts in whichever folder the agent is in".to_owned()
    } else {
        return Ok(());
    };
    Err(Usage(fault))
}

fn edit(
    target: &Target,
    options: &Options,
    change: impl FnOnce(&Settings) -> Result<()>,
    describe: impl FnOnce(std::path::Display<'_>, bool) -> String,
) -> Result<Exit> {
    let path = match &target.settings {
        Some(path) => path.clone(),
        None if target.global => {
            target.host.user_settings(&dirs::home_dir().ok_or(Usage("there is no home folder".into()))?)
        }
        None => target.host.project_settings().iter().take(1).collect(),
    };
    let unchanged =
        |cause: &dyn std::fmt::Display| Usage(format!("{} is left as it is: {cause}", path.display()));
    let settings =
        Settings::parse(target.host, &read(&path)?.unwrap_or_default()).map_err(|cause| unchanged(&cause))?;
    let before = settings.to_string();
    change(&settings).map_err(|cause| unchanged(&cause))?;
    let after = settings.to_string();
    if target.dry_run {
        return crate::print(after.as_bytes());
    }
    if after != before && settings.is_empty() && !path.is_symlink() {
        std::fs::remove_file(&path)?;
    } else if after != before {
        let has_mark = std::fs::read(&path).is_ok_and(|bytes| bytes.starts_with(BYTE_ORDER_MARK.as_bytes()));
        let text = [if has_mark { BYTE_ORDER_MARK } else { "" }, &after].concat();
        replace(&path, &text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let report =
        json!({ "host": target.host.name(), "settings": path.to_string_lossy(), "changed": after != before });
    output::say(options.json, &report, describe(path.display(), after != before))
}

/// Writes a file whole or not at all. A link to it stays a link, and its permissions stay.
pub(crate) fn replace(path: &Path, text: &str) -> Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().context("it is not a file")?;
    std::fs::create_dir_all(folder)?;
    let permissions =
        std::fs::OpenOptions::new().append(true).create(true).open(&path)?.metadata()?.permissions();
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    Ok(file.persist(&path).map(drop)?)
}

fn text_of(path: &Path) -> Result<String> {
    Ok(path
        .to_str()
        .ok_or_else(|| Usage(format!("{} is not UTF-8, which settings must be", path.display())))?
        .to_owned())
}
