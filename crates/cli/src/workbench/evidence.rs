//! `toolbooth audit report`

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use toolbooth_gateway::html::chart::{self, Row};
use toolbooth_gateway::html::{
    Markup, Tone, card, count, duration, html, pill, report, stats, table, time, visible,
};
use toolbooth_workbench::evidence::{self, Evidence, Overrides, Volume};
use toolbooth_workbench::{DECISIONS, counted};

use super::write_file;
use crate::options::Options;
use crate::output::{self, Exit};
use crate::times::Times;

/// A longer period is charted by the day, and then by the month.
const MAX_HOURS: i64 = 72;
const MAX_DAYS: usize = 120;
const MAX_BARS: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "\
The page is one HTML file that loads nothing. Exit status: 1 if the log does not verify.

Example:
  toolbooth audit report --since 2027-01-01 --until 2027-04-01 --html first-quarter.html")]
pub(crate) struct Arguments {
    #[command(flatten)]
    times: Times,
    /// Write the page here [default: standard output, or audit-report.html if that is a terminal]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(crate) fn run(Arguments { times, html }: &Arguments, options: &Options) -> Result<Exit> {
    let evidence = evidence::gather(&options.open_store()?, times.range()?)?;
    let default = (!options.json && std::io::stdout().is_terminal()).then(|| "audit-report.html".into());
    let file = html.clone().or(default);
    file.as_deref().map(|file| write_file(file, render(&evidence))).transpose()?;
    match file {
        _ if options.json => output::show(true, &evidence),
        Some(file) => {
            let verdicts = counted(evidence.decisions.values().sum::<u64>(), "verdict");
            output::say(false, &(), format!("wrote {}, on {verdicts}", file.display()))
        }
        None => crate::print(render(&evidence).as_bytes()),
    }?;
    evidence
        .tampering
        .map_or(Ok(Exit::Success), |cause| Err(anyhow::anyhow!("the log does not verify: {cause}")))
}

fn render(evidence: &Evidence) -> String {
    let [approved, held, denied] = in_order(&evidence.decisions);
    let figures = [
        ("Verdicts", count(approved + held + denied)),
        ("Approved", count(approved)),
        ("Held", count(held)),
        ("Denied", count(denied)),
        ("Passed on an approval", count(evidence.overrides.passed)),
    ];
    let bars = |volumes: &std::collections::BTreeMap<String, Volume>| {
        let mut rows: Vec<Row> =
            volumes.iter().map(|(name, volume)| (name.clone(), in_order(volume).into())).collect();
        rows.sort_by_key(|(_, values)| std::cmp::Reverse(values.iter().sum::<u64>()));
        rows.truncate(MAX_BARS);
        if rows.is_empty() { none() } else { chart::bars(&chart::DECISIONS, &rows, |_| None) }
    };
    let body = html! {
        p {
            @if evidence.proof.is_some() { (pill(Tone::Good, "The log verifies")) } @else { (pill(Tone::Bad, "The log does not verify")) }
            " " span.muted { (time(evidence.since.unwrap_or(evidence.until))) " to " (time(evidence.until)) }
        }
        (stats(&figures))
        (card("Volumes", chart::columns("Verdicts over time", &chart::DECISIONS, &periods(evidence))))
        div.pair { (card("By type of event", bars(&evidence.by_type))) (card("What stopped the most", bars(&evidence.stopped_by))) }
        (card("Overrides", overrides(&evidence.overrides)))
        (card("Access to personal data, by purpose", personal_data(evidence)))
        (card("Policy versions", versions(evidence)))
        (card("The log's proof", proof(evidence)))
    };
    report("Audit report", body)
}

/// Each hour, day or month from the first verdict to the last, those without any included.
fn periods(evidence: &Evidence) -> Vec<Row> {
    let hours = evidence.by_hour.keys().next().zip(evidence.by_hour.keys().next_back());
    if let Some((first, last)) =
        hours.filter(|(first, last)| last.duration_since(**first).as_hours() < MAX_HOURS)
    {
        let row = |hour: Timestamp| {
            let volume = evidence.by_hour.get(&hour).map(in_order).unwrap_or_default();
            (hour.strftime("%-d %b %H:%M").to_string(), volume.into())
        };
        return first.series(1.hour()).take_while(|hour| hour <= last).map(row).collect();
    }
    let (Some(first), Some(last)) = (evidence.by_day.keys().next(), evidence.by_day.keys().next_back())
    else {
        return Vec::new();
    };
    let days: Vec<Date> = first.series(1.day()).take_while(|day| day <= last).collect();
    let label = |day: &Date| day.strftime(if days.len() > MAX_DAYS { "%b %Y" } else { "%-d %b" }).to_string();
    let row = |days: &[Date]| {
        let volumes = || days.iter().filter_map(|day| evidence.by_day.get(day));
        let sum = |decision| volumes().filter_map(|volume| volume.get(&decision)).sum();
        Some((label(days.first()?), DECISIONS.map(sum).into()))
    };
    days.chunk_by(|a, b| label(a) == label(b)).filter_map(row).collect()
}

fn overrides(overrides: &Overrides) -> Markup {
    let all: u64 =
        overrides.by_reviewer.values().map(|answers| answers.approved + answers.sessions_cleared).sum();
    html! {
        @if overrides.by_reviewer.is_empty() { (none()) } @else {
            (table("Answers by reviewer", &["Reviewer", "Approved", "Of those edited", "Refused", "Sessions cleared", "Mean wait"], html! {
                @for (name, answers) in &overrides.by_reviewer {
                    @let given = answers.approved + answers.denied;
                    tr {
                        th scope="row" { (visible(name)) }
                        @for number in [answers.approved, answers.edited, answers.denied, answers.sessions_cleared] { td { (count(number)) } }
                        td { @if given > 0 { (duration(answers.seconds_waited / given as f64)) } }
                    }
                }
            }))
        }
        @if all > 0 {
            details open[all <= 20] {
                summary { "Each override" @if all > overrides.listed.len() as u64 { " (the first " (overrides.listed.len()) " of " (count(all)) ")" } }
                (table("Overrides", &["Time", "Reviewer", "Tool", "Held by", "Record"], html! {
                    @for each in &overrides.listed {
                        tr {
                            td { (time(each.time)) } td { (visible(&each.reviewer)) }
                            td { (visible(each.tool.as_deref().unwrap_or("-"))) } td { (visible(&each.held_by)) } td { code { (each.id) } }
                        }
                    }
                }))
            }
        }
    }
}

fn personal_data(evidence: &Evidence) -> Markup {
    let headings = ["Purpose", "Tool", "Role", "Level", "Fields", "People", "Approved", "Held", "Denied"];
    html! {
        @if evidence.personal_data.is_empty() { (none()) } @else {
            (table("Access to personal data", &headings, html! {
                @for access in &evidence.personal_data {
                    tr {
                        th scope="row" { @if let Some(purpose) = &access.purpose { (visible(purpose)) } @else { span.muted { "no declared purpose" } } }
                        td { (visible(&access.tool)) } td { (visible(access.role.as_deref().unwrap_or("-"))) }
                        td { (access.levels.iter().map(|level| level.as_str()).collect::<Vec<_>>().join(", ")) }
                        td { (visible(&access.fields.iter().map(String::as_str).collect::<Vec<_>>().join(", "))) }
                        td { (count(access.subjects as u64)) }
                        @for calls in in_order(&access.calls) { td { (count(calls)) } }
                    }
                }
            }))
        }
        @if evidence.erased_records > 0 {
            p.muted { "Of " (counted(evidence.erased_records, "erased record")) ", only the approved calls that named a purpose are counted here." }
        }
    }
}

fn versions(evidence: &Evidence) -> Markup {
    html! {
        @if evidence.policy_versions.is_empty() { (none()) } @else {
            (table("Policy versions", &["Version", "First verdict", "Last verdict", "Verdicts", "Digest"], html! {
                @for version in &evidence.policy_versions {
                    tr {
                        th scope="row" { (visible(&version.policy_version)) } td { (time(version.first)) } td { (time(version.last)) }
                        td { (count(version.decisions)) } td { code { (visible(&version.policy_digest)) } }
                    }
                }
            }))
        }
    }
}

fn proof(evidence: &Evidence) -> Markup {
    html! {
        @if let Some(cause) = &evidence.tampering { p { (pill(Tone::Bad, "Does not verify")) " " (visible(cause)) } }
        @if let Some(proof) = &evidence.proof {
            p {
                "All " (count(proof.records)) " records of the log match this signed checkpoint. Among them are "
                (counted(proof.erasures, "erasure")) ", " (counted(proof.missed_verdicts, "denial")) " during an outage and "
                (counted(proof.recoveries, "restored backup")) "."
            }
            pre { (proof.checkpoint) }
            p { "Public key: " code { (proof.public_key) } }
            p.muted {
                "This page is not itself signed. To check the log, take the public key from a source that you trust, and run "
                code { "toolbooth audit verify log.jsonl --key log.pub" } " on the output of " code { "toolbooth audit export" } "."
            }
        }
        @if !evidence.other_records.is_empty() {
            (table("Other records of the period", &["Other records of the period", "Count"], html! {
                @for (name, number) in &evidence.other_records { tr { th scope="row" { (visible(name)) } td { (count(*number)) } } }
            }))
        }
    }
}

fn in_order(volume: &Volume) -> [u64; 3] {
    DECISIONS.map(|decision| volume.get(&decision).copied().unwrap_or_default())
}

fn none() -> Markup {
    html! { p.muted { "None in this period." } }
}
