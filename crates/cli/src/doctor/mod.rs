//! `toolbooth doctor`

mod hooks;
mod mcp;
mod serve;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use toolbooth::Answer;

use crate::options::Options;
use crate::output::{self, Exit, Listing, or_dash};

/// A tool that no server has, so that a call of it does nothing even if it is let through.
const PROBE_TOOL: &str = "toolbooth_doctor_probe";

#[derive(clap::Args)]
#[command(after_help = "\
It looks in the settings of this folder and of your home folder. No probe is ever run: it is only judged, and recorded.
Exit status: 0 if the guard is on at some front and nothing failed, else 1.

Examples:
  toolbooth doctor
  toolbooth doctor --mcp-config .mcp.json --url http://127.0.0.1:8484 --key \"$AGENT_KEY\"")]
pub(crate) struct Arguments {
    /// A client's file of MCP servers. Those behind toolbooth are started and probed. Repeatable
    #[arg(long, value_name = "FILE")]
    mcp_config: Vec<PathBuf>,
    /// A running `toolbooth serve`
    #[arg(long, env = "TOOLBOOTH_URL")]
    url: Option<String>,
    /// An agent's key for it
    #[arg(long, env = "TOOLBOOTH_API_KEY", hide_env_values = true)]
    key: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Warning,
    Failed,
}

/// One line of the report.
#[derive(Serialize)]
struct Finding {
    status: Status,
    front: String,
    /// What was tried, or looked at.
    probe: String,
    decision: Option<String>,
    reason_code: Option<String>,
    rule: Option<String>,
    note: String,
}

struct Report<'a> {
    options: &'a Options,
    findings: Vec<Finding>,
    /// Names the probes' session, apart from any agent's and from earlier runs.
    session: String,
}

pub(crate) fn run(arguments: &Arguments, options: &Options) -> Result<Exit> {
    let session = format!("doctor-{}", jiff::Timestamp::now().as_millisecond());
    let mut report = Report { options, findings: Vec::new(), session };
    let (project, home) = (std::env::current_dir()?, dirs::home_dir());
    report.own_files();
    hooks::examine(&mut report, &project, home.as_deref());
    mcp::examine(&mut report, &arguments.mcp_config, &project, home.as_deref());
    if let Some(url) = &arguments.url {
        serve::examine(&mut report, url, arguments.key.as_deref());
    }
    if !report.findings.iter().any(|finding| finding.decision.is_some() || finding.status == Status::Failed) {
        let advice = "nothing was proved to be guarded; run `toolbooth hook install`, or give --mcp-config or --url with --key";
        report.note(Status::Failed, "all", "-", advice);
    }

    let mut listing = Listing::new(options.json, &["STATUS", "FRONT", "PROBE", "DECISION", "RULE", "NOTE"])?;
    for finding in &report.findings {
        let Finding { status, front, probe, decision, reason_code, rule, note } = finding;
        let status = match status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Failed => "FAILED",
        };
        let rule = or_dash(rule.as_ref().or(reason_code.as_ref()));
        listing.row(finding, || {
            [status.to_owned(), front.clone(), probe.clone(), or_dash(decision.as_ref()), rule, note.clone()]
        })?;
    }
    listing.flush()?;
    Ok(if report.findings.iter().any(|finding| finding.status == Status::Failed) {
        Exit::Fault
    } else {
        Exit::Success
    })
}

impl Report<'_> {
    fn note(&mut self, status: Status, front: &str, probe: &str, note: impl ToString) {
        self.verdict(status, front, probe, &Value::Null, note);
    }

    /// Adds a probe that was judged. One that the guard could not judge has failed, whatever `status` says.
    fn verdict(&mut self, status: Status, front: &str, probe: &str, verdict: &Value, note: impl ToString) {
        let text = |key| verdict.get(key).and_then(Value::as_str).map(str::to_owned);
        let (status, note) = match text("reason_code").as_deref() {
            Some("guard_unavailable" | "invalid_event") => {
                (Status::Failed, text("reason").unwrap_or("the guard is unavailable".into()))
            }
            Some("unknown_role") => {
                (Status::Failed, "every call is denied: it needs one of the policy's roles".into())
            }
            _ => (status, note.to_string()),
        };
        // Nobody should be left to review a probe. In another store than ours, its ticket expires.
        if let (Some(id), Ok(store)) = (text("approval_id"), self.options.open_store())
            && store.ticket(&id).is_ok()
        {
            drop(store.answer(&id, Answer::deny("toolbooth doctor")));
        }
        self.findings.push(Finding {
            status,
            front: front.to_owned(),
            probe: probe.to_owned(),
            decision: text("decision"),
            reason_code: text("reason_code"),
            rule: text("policy_rule_cited"),
            note: output::shorten(&note, 400),
        });
    }

    /// Each front names its own policy, so it is no fault if this folder has none.
    fn own_files(&mut self) {
        let path = self.options.policy_path();
        if self.options.policy.is_none() && !path.exists() {
            return;
        }
        let (status, note) = match self.options.load_policy() {
            Ok(policy) if policy.warnings().is_empty() => {
                (Status::Ok, format!("version {} loads", policy.version()))
            }
            Ok(_) => (Status::Warning, "it loads, with warnings; see `toolbooth lint`".to_owned()),
            Err(_) => (Status::Failed, "it does not load; see `toolbooth lint`".to_owned()),
        };
        self.note(status, "policy", &path.display().to_string(), note);
    }
}

/// Whether a settings file names toolbooth as a program that is safe to start. One that came with the project is not.
fn is_toolbooth(program: &str) -> bool {
    let path = Path::new(program);
    let real = path.canonicalize().ok();
    let is_in_project = || {
        let project = std::env::current_dir().ok().filter(|folder| Some(folder) != dirs::home_dir().as_ref());
        real.as_ref().zip(project).is_some_and(|(real, project)| real.starts_with(project))
    };
    program == "toolbooth"
        || real.is_some() && real == std::env::current_exe().ok()
        || path.file_stem().is_some_and(|name| name == "toolbooth") && path.is_absolute() && !is_in_project()
}
