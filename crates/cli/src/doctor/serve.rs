//! Probes a running `toolbooth serve`.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use toolbooth_gateway::serve;

use super::{PROBE_TOOL, Report, Status};

const PATIENCE: Duration = Duration::from_secs(15);
const FRONT: &str = "serve";

pub(super) fn examine(report: &mut Report<'_>, url: &str, key: Option<&str>) {
    let outcome = serve::runtime()
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(probe(url.trim_end_matches('/'), key, &report.session)));
    match outcome {
        Err(cause) => report.note(Status::Failed, FRONT, "/ready", format!("{cause:#}")),
        Ok(None) => report.note(
            Status::Warning,
            FRONT,
            "/ready",
            "it is ready and asks for a key; give --key to have a probe judged",
        ),
        Ok(Some(verdict)) => {
            report.note(Status::Ok, FRONT, "/ready", "it is ready, and asks for a key");
            let version = verdict.get("policy_version").and_then(Value::as_str).unwrap_or_default();
            let (status, note) = match verdict.get("decision").and_then(Value::as_str) {
                Some("approved") => (Status::Warning, "lets a call of an unknown tool through"),
                _ => (Status::Ok, "is in force"),
            };
            report.verdict(status, FRONT, PROBE_TOOL, &verdict, format!("the policy {version} {note}"));
        }
    }
}

/// The verdict, if there is a key to get one with.
async fn probe(url: &str, key: Option<&str>, session: &str) -> Result<Option<Value>> {
    let client = serve::http_client()?;
    let ready = client
        .get(format!("{url}/ready"))
        .timeout(PATIENCE)
        .send()
        .await
        .map_err(|cause| cause.without_url())?
        .status();
    ensure!(ready.is_success(), "it is not ready ({ready})");
    let check = || {
        client
            .post(format!("{url}/v1/check"))
            .timeout(PATIENCE)
            .json(&json!({ "tool": PROBE_TOOL, "session": session }))
    };
    let keyless = check().send().await?.status();
    ensure!(keyless.as_u16() == 401, "a request without a key got {keyless}, not 401");
    let Some(key) = key else { return Ok(None) };
    let answer = check().bearer_auth(key).send().await?;
    ensure!(
        answer.status().is_success(),
        "the key is refused ({}); it needs the scope `agent`",
        answer.status()
    );
    let verdict: Value = answer.json().await?;
    ensure!(verdict.get("decision").is_some(), "the answer is no verdict");
    Ok(Some(verdict))
}
