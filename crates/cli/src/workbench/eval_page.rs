//! A run of `eval` as one HTML page.

use std::collections::BTreeMap;

use toolbooth_gateway::html::chart::{self, Row, Series};
use toolbooth_gateway::html::{Markup, Tone, badge, card, count, html, pill, report, stats, table, visible};
use toolbooth_workbench::eval::{Blocking, Checked, Drift, Played, Run, Summary};
use toolbooth_workbench::{DECISIONS, redteam};

use super::percent;
use crate::output::shorten;

const OUTCOMES: [Series; 2] = [("Passed", Tone::Good), ("Failed", Tone::Bad)];
/// A chart of more rules than this shows those that were reached least.
const MAX_BARS: usize = 40;

pub(super) fn render(Run { scenarios, summary }: &Run) -> String {
    let side = |Blocking { count, of, .. }| format!("{count} of {of}");
    let rules = summary.coverage.len();
    let figures = [
        (
            "Scenarios as expected",
            format!("{} of {}", summary.scenarios - summary.failed_scenarios, summary.scenarios),
        ),
        ("Over-blocking", side(summary.over_blocking)),
        ("Under-blocking", side(summary.under_blocking)),
        ("Rules reached", format!("{} of {rules}", rules - summary.unreached_rules.len())),
    ];
    let body = html! {
        p {
            @if summary.passed { (pill(Tone::Good, "Passed")) } @else { (pill(Tone::Bad, "Failed")) }
            " " (summary.causes.join("; "))
        }
        (stats(&figures))
        @if let Some(drift) = &summary.baseline { (card("Against the baseline", baseline(drift))) }
        @if summary.failed_events + summary.unstable_events > 0 { (card("Not as expected", failures(scenarios))) }
        div.pair {
            (card("Expected against given", confusion(summary)))
            (card("Scenarios", chart::bars(&OUTCOMES, &groups(scenarios), |_| None)))
        }
        @if !summary.business_rules.is_empty() { (card("Business rules", accuracy(summary))) }
        @if rules > 0 { (card("Calls that reached each rule", coverage(summary))) }
    };
    report("Policy evaluation", body)
}

fn baseline(drift: &Drift) -> Markup {
    html! {
        p.muted { (drift.compared) " events compared, " (drift.added) " new, " (drift.moved.len()) " moved." }
        @if !drift.moved.is_empty() {
            (table("Decisions that moved", &["Scenario", "Event", "Before", "Now", "Change"], html! {
                @for moved in &drift.moved {
                    tr {
                        td { (visible(&moved.scenario)) } td { code { (visible(&moved.what)) } }
                        td { (badge(moved.before.0)) " " (moved.before.1) } td { (badge(moved.after.0)) " " (moved.after.1) }
                        td {
                            @if moved.is_high_risk_approval { (pill(Tone::Bad, "High risk")) }
                            @else if moved.after.0 < moved.before.0 { (pill(Tone::Warn, "Loosened")) }
                            @else { (pill(Tone::Quiet, "Tightened")) }
                        }
                    }
                }
            }))
        }
        @if !drift.removed.is_empty() { p { "No longer run: " (visible(&drift.removed.join("; "))) } }
    }
}

fn failures(scenarios: &[Played]) -> Markup {
    let is_shown = |event: &&Checked| !event.mismatches.is_empty() || !event.unstable.is_empty();
    table(
        "Events that were not as expected",
        &["Scenario", "Event", "Expected", "Given", "What differs"],
        html! {
            @for played in scenarios { @for event in played.events.iter().filter(is_shown) {
                tr {
                    td {
                        (visible(&played.scenario))
                        div.muted { (visible(&played.suite)) @if let Some(line) = event.line { ":" (line) } }
                    }
                    td { (visible(&event.what())) }
                    td { @if let Some(expected) = event.expected { (badge(expected)) } }
                    td { (badge(event.decision)) }
                    td {
                        @for mismatch in &event.mismatches { div { (visible(&shorten(&mismatch.to_string(), 400))) } }
                        @if !event.unstable.is_empty() {
                            div { (pill(Tone::Warn, "Unstable")) @for (code, times) in &event.unstable { " " (code) " × " (times) } }
                        }
                        div.muted { (visible(&shorten(&event.reason, 400))) }
                    }
                }
            } }
        },
    )
}

fn confusion(summary: &Summary) -> Markup {
    html! {
        (table("Confusion matrix", &["Expected", "Got approved", "Got held", "Got denied"], html! {
            @for (expected, row) in &summary.confusion {
                tr {
                    th scope="row" { (badge(*expected)) }
                    @for given in DECISIONS {
                        @let events = row.get(&given).copied().unwrap_or_default();
                        td {
                            @if events == 0 { span.muted { "0" } }
                            @else if given == *expected { b { (count(events)) } }
                            @else if given < *expected { (pill(Tone::Bad, &format!("{events} too loose"))) }
                            @else { (pill(Tone::Warn, &format!("{events} too strict"))) }
                        }
                    }
                }
            }
        }))
        p.muted {
            "Over-blocking " (percent(summary.over_blocking.rate)) ", under-blocking " (percent(summary.under_blocking.rate)) "."
        }
    }
}

/// By suite, and the red team's by their kind.
fn groups(scenarios: &[Played]) -> Vec<Row> {
    let mut groups = BTreeMap::<&str, (u64, u64)>::new();
    for played in scenarios {
        let kind = played.scenario.split(':').next().filter(|_| played.suite == redteam::NAME);
        let (passed, failed) = groups.entry(kind.unwrap_or(&played.suite)).or_default();
        *if played.passed { passed } else { failed } += 1;
    }
    groups.into_iter().map(|(name, (passed, failed))| (name.to_owned(), vec![passed, failed])).collect()
}

fn accuracy(summary: &Summary) -> Markup {
    table(
        "Precision and recall",
        &["Rule", "Precision", "Recall", "Caught", "Missed", "False alarms", "Rightly passed"],
        html! {
            @for rule in &summary.business_rules {
                tr {
                    th scope="row" { (visible(&rule.rule_id)) }
                    @for share in [rule.precision, rule.recall] {
                        td { @if share.is_some_and(|share| share < 1.0) { (pill(Tone::Bad, &percent(share))) } @else { (percent(share)) } }
                    }
                    @for calls in [rule.true_positives, rule.false_negatives, rule.false_positives, rule.true_negatives] { td { (count(calls)) } }
                }
            }
        },
    )
}

fn coverage(summary: &Summary) -> Markup {
    let mut rules: Vec<_> = summary.coverage.iter().filter(|rule| rule.reached > 0).collect();
    rules.sort_by_key(|rule| rule.reached);
    let rows: Vec<Row> = rules
        .iter()
        .take(MAX_BARS)
        .map(|rule| (rule.id.clone(), vec![rule.fired, rule.reached - rule.fired]))
        .collect();
    let series = [("Matched, or broke it", Tone::Accent), ("Passed it", Tone::Quiet)];
    html! {
        @if !summary.unreached_rules.is_empty() {
            p { (pill(Tone::Warn, "Reached by no scenario")) " " (visible(&summary.unreached_rules.join(", "))) }
        }
        (chart::bars(&series, &rows, |_| None))
        @if rules.len() > MAX_BARS { p.muted { (rules.len() - MAX_BARS) " more rules were reached more often." } }
    }
}
