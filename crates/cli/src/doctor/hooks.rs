//! Runs each installed hook as its host would, on probes that are only ever judged.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use toolbooth_gateway::hooks::Host;
use toolbooth_gateway::hooks::settings::Settings;

use super::{Report, Status, is_toolbooth};
use crate::hook::{SHOW_VERDICT, command_line, install};

const ORDINARY: &str = "git status";
const SELF_APPROVAL: &str = "toolbooth approvals approve ID --as me";

pub(super) fn examine(report: &mut Report<'_>, project: &Path, home: Option<&Path>) {
    for host in Host::ALL {
        let own = home.map(|home| host.user_settings(home));
        let in_project = host.project_settings().iter().filter(|file| Some(project.join(file)) != own);
        let files: Vec<PathBuf> = in_project.map(PathBuf::from).chain(own.clone()).collect();
        let (mut installed, mut switches) = (Vec::new(), Vec::new());
        for path in files {
            let read =
                install::read(&path).and_then(|text| Ok(Settings::parse(host, &text.unwrap_or_default())?));
            match read {
                Err(cause) => report.note(
                    Status::Warning,
                    host.name(),
                    &path.display().to_string(),
                    format!("it cannot be read: {cause}"),
                ),
                Ok(settings) => {
                    switches.extend(settings.switched_off_by().map(|key| (key, path.clone())));
                    if host.events().iter().any(|event| !settings.commands(event).is_empty()) {
                        installed.push((settings, path));
                    }
                }
            }
        }
        if host == Host::Codex {
            let configs = [Path::new(".codex/hooks.json")]
                .into_iter()
                .chain(own.as_deref())
                .map(|file| file.with_file_name("config.toml"));
            switches.extend(
                configs.filter(|config| turns_hooks_off(config)).map(|config| ("features.hooks", config)),
            );
        }
        for (key, path) in switches.iter().filter(|_| !installed.is_empty()) {
            report.note(
                Status::Failed,
                host.name(),
                &path.display().to_string(),
                format!("`{key}` switches the hooks off"),
            );
        }
        for (settings, path) in &installed {
            examine_file(report, host, settings, path, project);
        }
    }
}

fn examine_file(report: &mut Report<'_>, host: Host, settings: &Settings, path: &Path, project: &Path) {
    let (front, file) = (host.name(), path.display().to_string());
    let again = format!("run `toolbooth hook install {front}`");
    let call_event = host.events().get(1).copied().unwrap_or_default();
    let before = report.findings.len();
    for event in host.events() {
        let commands = settings.commands(event);
        let status = if *event == call_event { Status::Failed } else { Status::Warning };
        match commands.first() {
            None => report.note(status, front, &file, format!("{event} is not hooked; {again}")),
            Some((_, Some(matcher))) if commands.iter().all(|(_, matcher)| matcher.is_some()) => {
                report.note(
                    Status::Warning,
                    front,
                    &file,
                    format!("{event} sees only the tools that match `{matcher}`"),
                );
            }
            Some(_) => {}
        }
    }
    let Some((line, _)) = settings.commands(call_event).into_iter().next() else { return };
    let is_hook = |words: &[String]| matches!(words, [program, verb, named, ..] if is_toolbooth(program) && verb == "hook" && named == front);
    match command_line::split(&line).filter(|(words, _)| is_hook(words)) {
        None => {
            return report.note(
                Status::Warning,
                front,
                &file,
                format!("the hook was not tried, since it runs more than toolbooth; {again}"),
            );
        }
        Some((_, false)) if cfg!(unix) => report.note(
            Status::Warning,
            front,
            &file,
            format!("if the program is missing, calls run unguarded; {again}"),
        ),
        Some(_) if report.findings.len() > before => {}
        Some(_) if host == Host::Codex => report.note(
            Status::Ok,
            front,
            &file,
            "installed; Codex runs it only once you have trusted it in /hooks",
        ),
        Some(_) => report.note(Status::Ok, front, &file, "installed"),
    }
    for probe in [ORDINARY, SELF_APPROVAL] {
        let (reply, verdict) =
            match send(&line, &payload(host, call_event, probe, &report.session, project), project) {
                Ok(answer) => answer,
                Err(cause) => return report.note(Status::Failed, front, probe, cause),
            };
        let places = ["/hookSpecificOutput/permissionDecision", "/permission", "/decision"];
        let told =
            places.iter().find_map(|place| reply.pointer(place)?.as_str()).filter(|word| *word != "allow");
        let is_approved = verdict.get("decision").is_some_and(|decision| decision == "approved");
        let (status, note) = match told {
            None if !is_approved => (Status::Failed, "the host is not told to stop it"),
            None if probe == SELF_APPROVAL => {
                (Status::Warning, "the policy lets the agent approve its own calls")
            }
            None => (Status::Ok, "it passes in silence"),
            Some(_) if probe == ORDINARY => (Status::Warning, "the policy stops ordinary work too"),
            Some("ask") => (Status::Ok, "the host is told to ask"),
            Some(_) => (Status::Ok, "the host is told to block it"),
        };
        report.verdict(status, front, probe, &verdict, note);
    }
}

fn payload(host: Host, event: &str, command: &str, session: &str, project: &Path) -> Value {
    let tool = match host {
        Host::ClaudeCode | Host::Codex => "Bash",
        Host::Cursor => "Shell",
        Host::Gemini => "run_shell_command",
    };
    json!({
        "hook_event_name": event, "session_id": session, "cwd": project.to_string_lossy(),
        "tool_name": tool, "tool_input": { "command": command },
    })
}

/// The reply and the verdict. The hook keeps its own deadline.
fn send(line: &str, payload: &Value, project: &Path) -> Result<(Value, Value), String> {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(shell);
    command.args([flag, line]).current_dir(project).env(SHOW_VERDICT, "1");
    let run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().and_then(
        |mut child| {
            // A hook that has failed reads nothing, and its own words say more than a broken pipe.
            drop(child.stdin.take().map(|mut input| input.write_all(payload.to_string().as_bytes())));
            child.wait_with_output()
        },
    );
    let output = run.map_err(|cause| format!("the hook cannot be started: {cause}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    let (verdicts, words): (Vec<&str>, Vec<&str>) = said.lines().partition(|line| line.starts_with('{'));
    match verdicts.first().and_then(|verdict| serde_json::from_str(verdict).ok()) {
        Some(verdict) if output.status.success() => {
            Ok((serde_json::from_slice(&output.stdout).unwrap_or_default(), verdict))
        }
        _ => Err(format!(
            "the hook fails ({}): {}",
            output.status,
            words.join(" ").split_whitespace().collect::<Vec<_>>().join(" ")
        )),
    }
}

fn turns_hooks_off(config: &Path) -> bool {
    let text = install::read(config).ok().flatten().unwrap_or_default();
    let mut settings =
        text.lines().filter_map(|line| line.split('#').next()).map(|line| line.replace([' ', '\t'], ""));
    settings.any(|line| matches!(line.trim_start_matches("features."), "hooks=false" | "codex_hooks=false"))
}
