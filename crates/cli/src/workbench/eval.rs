//! `toolbooth eval`

use std::io::{self, BufWriter};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toolbooth::explain::RuleKind;
use toolbooth_workbench::eval::{self, Baseline, Blocking, Drift, Run, Settings, Summary, Tolerance};
use toolbooth_workbench::suite::Suite;
use toolbooth_workbench::{DECISIONS, Error, counted, redteam};

use super::{eval_page, line, percent, progress, sorted, word, write_file};
use crate::options::Options;
use crate::output::{self, Exit, Listing, Usage, shorten};

#[derive(clap::Args)]
#[command(after_help = "\
No tool is called, and nothing is stored. --policy replaces the policy that a suite names.
Exit status: 0 the run passes, 1 it does not, 2 a bad suite, policy or baseline.

Examples:
  toolbooth eval support.cases.yaml --save baseline.jsonl
  toolbooth eval support.cases.yaml --policy next.yaml --baseline baseline.jsonl --junit junit.xml
  toolbooth eval --red-team --html report.html")]
pub(crate) struct Arguments {
    /// Files of scenarios, or folders of *.cases.yaml
    #[arg(value_name = "SUITE", required_unless_present = "red_team")]
    suites: Vec<PathBuf>,
    /// Also run attacks and boundary values that are made from the policy itself
    #[arg(long)]
    red_team: bool,
    /// Write those scenarios as a suite
    #[arg(long, requires = "red_team", value_name = "FILE")]
    save_suite: Option<PathBuf>,
    /// Compare with a saved run. One high-risk call that is newly approved fails this one
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Save this run as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// How many verdicts may be wrong: a number, or a share such as 2%. It never covers a high-risk approval
    #[arg(long, default_value = "0")]
    tolerance: Tolerance,
    /// Run each scenario this many times, to see where a judge is unstable
    #[arg(long, default_value = "1", value_name = "TIMES")]
    repeat: NonZeroUsize,
    /// How many scenarios run at once [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    jobs: Option<NonZeroUsize>,
    /// Fail if any rule is reached by no scenario
    #[arg(long)]
    require_coverage: bool,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a report with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments, options: &Options) -> Result<Exit> {
    let defaults = Settings::default();
    let settings = Settings {
        policy: options.policy.clone(),
        repeat: arguments.repeat,
        jobs: arguments.jobs.unwrap_or(defaults.jobs),
        baseline: arguments.baseline.as_deref().map(Baseline::load).transpose().map_err(sorted)?,
        tolerance: arguments.tolerance,
        needs_coverage: arguments.require_coverage,
    };
    let mut suites = Vec::new();
    for path in &arguments.suites {
        suites.extend(
            files(path)?
                .iter()
                .map(|file| Suite::load(file))
                .collect::<Result<Vec<_>, Error>>()
                .map_err(sorted)?,
        );
    }
    if arguments.red_team {
        suites.extend(red_teams(&suites, &settings, arguments.save_suite.as_deref())?);
    }

    let bar = progress(Some(suites.iter().map(|suite| suite.scenarios.len() as u64).sum()), "scenarios");
    let run = eval::run(&suites, &settings, || bar.inc(1));
    bar.finish_and_clear();
    let run = run.map_err(sorted)?;

    arguments.junit.as_deref().map(|path| write_file(path, eval::junit(&run))).transpose()?;
    arguments.html.as_deref().map(|path| write_file(path, eval_page::render(&run))).transpose()?;
    if let Some(path) = &arguments.save {
        let is_baseline = |baseline: &PathBuf| baseline.canonicalize().ok() == path.canonicalize().ok();
        if !run.summary.passed && arguments.baseline.as_ref().is_some_and(is_baseline) {
            output::warn("the run does not pass, so it does not replace its baseline");
        } else {
            let mut lines = Vec::new();
            run.write_json(&mut lines)?;
            write_file(path, lines)?;
        }
    }
    if options.json { run.write_json(BufWriter::new(io::stdout().lock())) } else { print(&run) }?;
    Ok(if run.summary.passed { Exit::Success } else { Exit::Fault })
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files =
        path.read_dir()?.map(|entry| entry.map(|entry| entry.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| {
        [".cases.yaml", ".cases.yml", ".cases.json"]
            .iter()
            .any(|end| file.to_string_lossy().to_lowercase().ends_with(end))
    });
    files.sort();
    if files.is_empty() {
        Err(Usage(format!("{} holds no *.cases.yaml", path.display())).into())
    } else {
        Ok(files)
    }
}

/// One for each policy that the suites are written for.
fn red_teams(suites: &[Suite], settings: &Settings, save_as: Option<&Path>) -> Result<Vec<Suite>> {
    let none = [Suite::default()];
    let policies: std::collections::BTreeSet<&Path> = if suites.is_empty() { &none } else { suites }
        .iter()
        .map(|suite| settings.policy_of(suite))
        .collect();
    if save_as.is_some() && policies.len() > 1 {
        return Err(Usage(
            "the suites name several policies, and --save-suite writes the attacks on one".into(),
        )
        .into());
    }
    let attack = |path: &Path| {
        let redteam::RedTeam { suite, closed_tools } = redteam::generate(&toolbooth::load_policy(path)?);
        if !closed_tools.is_empty() {
            let tools = shorten(&closed_tools.join(", "), 300);
            output::warn(&format!(
                "no injection is aimed at these tools, as no call was found that passes by itself: {tools}"
            ));
        }
        save_as.map(|file| write_file(file, suite.to_yaml())).transpose()?;
        Ok(Suite { policy: Some(path.to_owned()), ..suite })
    };
    policies.into_iter().map(attack).collect()
}

fn print(Run { scenarios, summary }: &Run) -> io::Result<()> {
    let out = &mut Listing::new(false, &[])?;
    for played in scenarios {
        for event in
            played.events.iter().filter(|event| !event.mismatches.is_empty() || !event.unstable.is_empty())
        {
            let place =
                event.line.map_or_else(|| played.suite.clone(), |line| format!("{}:{line}", played.suite));
            let label = if event.mismatches.is_empty() { "UNSTABLE" } else { "FAIL" };
            line(out, format!("{label} {place}: {}", played.scenario))?;
            for mismatch in &event.mismatches {
                line(out, shorten(&format!("  {}: {mismatch}", event.what()), 400))?;
            }
            if !event.unstable.is_empty() {
                let tries: Vec<String> =
                    event.unstable.iter().map(|(code, count)| format!("{code} {count}")).collect();
                line(out, format!("  {} was unstable: {}", event.what(), tries.join(", ")))?;
            }
            line(
                out,
                shorten(
                    &format!("  {} as {}: {}", word(event.decision), event.reason_code, event.reason),
                    400,
                ),
            )?;
            line(out, "")?;
        }
    }
    figures(out, summary)?;
    summary.baseline.as_ref().map(|drift| moved(out, drift)).transpose()?;
    let passed = format!(
        "{} of {} as expected",
        summary.scenarios - summary.failed_scenarios,
        counted(summary.scenarios, "scenario")
    );
    line(
        out,
        if summary.passed {
            format!("PASSED: {passed}")
        } else {
            format!("FAILED: {} ({passed})", summary.causes.join("; "))
        },
    )?;
    out.flush()
}

fn figures(out: &mut Listing, summary: &Summary) -> io::Result<()> {
    out.row(&(), || ["EXPECTED", "GOT APPROVED", "GOT HELD", "GOT DENIED"].map(str::to_owned))?;
    for (expected, row) in &summary.confusion {
        let [approved, held, denied] =
            DECISIONS.map(|given| row.get(&given).copied().unwrap_or_default().to_string());
        out.row(&(), || [word(*expected).to_owned(), approved, held, denied])?;
    }
    let side = |Blocking { count, of, rate }| format!("{count} of {of} ({})", percent(rate));
    line(
        out,
        format!(
            "over-blocking: {}, under-blocking: {}",
            side(summary.over_blocking),
            side(summary.under_blocking)
        ),
    )?;
    line(out, "")?;
    if !summary.business_rules.is_empty() {
        out.row(&(), || {
            ["BUSINESS RULE", "PRECISION", "RECALL", "CAUGHT", "MISSED", "FALSE ALARMS"].map(str::to_owned)
        })?;
        for rule in &summary.business_rules {
            let [caught, missed, alarms] = [rule.true_positives, rule.false_negatives, rule.false_positives]
                .map(|count| count.to_string());
            out.row(&(), || {
                [rule.rule_id.clone(), percent(rule.precision), percent(rule.recall), caught, missed, alarms]
            })?;
        }
        line(out, "")?;
    }
    let (all, unreached) = (summary.coverage.len(), &summary.unreached_rules);
    line(out, format!("rules reached: {} of {all}", all - unreached.len()))?;
    let is_test = |kind| matches!(kind, RuleKind::BusinessRule | RuleKind::Limit);
    let idle =
        summary.coverage.iter().filter(|rule| rule.reached > 0 && rule.fired == 0 && is_test(rule.kind));
    let idle: Vec<String> = idle.map(|rule| rule.id.clone()).collect();
    for (label, ids) in [("reached by no scenario", unreached), ("reached, but never broken", &idle)] {
        if !ids.is_empty() {
            line(out, shorten(&format!("  {label}: {}", ids.join(", ")), 2000))?;
        }
    }
    line(out, "")
}

fn moved(out: &mut Listing, drift: &Drift) -> io::Result<()> {
    let Drift { compared, added, removed, moved } = drift;
    line(
        out,
        format!("baseline: {} compared, {added} new, {} moved", counted(compared, "event"), moved.len()),
    )?;
    for moved in moved {
        let ((before, was), (after, is)) = (moved.before, moved.after);
        let label = match () {
            () if moved.is_high_risk_approval => "  HIGH RISK",
            () if after < before => "  loosened",
            () => "  tightened",
        };
        let change = format!("{} ({was}) -> {} ({is})", word(before), word(after));
        out.row(&(), || [label.to_owned(), moved.what.clone(), change, moved.scenario.clone()])?;
    }
    if !removed.is_empty() {
        line(out, shorten(&format!("  no longer run: {}", removed.join("; ")), 2000))?;
    }
    line(out, "")
}
