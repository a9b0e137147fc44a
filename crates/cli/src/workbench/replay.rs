//! `toolbooth replay` and `toolbooth audit shadow`

use std::ops::ControlFlow;

use anyhow::Result;
use toolbooth_workbench::counted;
use toolbooth_workbench::replay::{self, Change, Changes, Direction, Doubt, Said, Totals};

use super::{line, progress, sorted, word};
use crate::options::Options;
use crate::output::{self, Exit, Listing, or_dash, shorten};
use crate::times::Times;

const TABLE_ROWS: usize = 100;

#[derive(clap::Args)]
#[command(after_help = "\
Nothing is stored, no tool is called and no judge is asked.

Example:
  toolbooth replay --policy next.yaml --since 7d")]
pub(crate) struct Arguments {
    #[command(flatten)]
    listed: Listed,
}

#[derive(clap::Args)]
pub(crate) struct Listed {
    #[command(flatten)]
    times: Times,
    /// Also list verdicts whose decision stays, but for another reason
    #[arg(long)]
    all: bool,
    /// List only this many [default: 100 in a table, all with --json]
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Exit with 3 if any verdict is loosened
    #[arg(long)]
    fail_on_loosened: bool,
}

pub(crate) fn run(Arguments { listed }: &Arguments, options: &Options) -> Result<Exit> {
    let policy = toolbooth::load_policy(options.policy_path())?;
    let bar = progress(None, "records");
    let changes =
        replay::replay(&options.open_store()?, &policy, listed.times.range()?, |count| bar.inc(count));
    bar.finish_and_clear();
    listed.print(&changes.map_err(sorted)?, options.json)
}

pub(crate) fn shadowed(listed: &Listed, options: &Options) -> Result<Exit> {
    listed.print(
        &replay::shadowed(&options.open_store()?, listed.times.range()?).map_err(sorted)?,
        options.json,
    )
}

impl Listed {
    fn print(&self, changes: &Changes, json: bool) -> Result<Exit> {
        let totals = &changes.totals;
        let listable =
            totals.loosened + totals.tightened + totals.uncertain + if self.all { totals.recited } else { 0 };
        let most =
            self.limit.or((!json).then_some(TABLE_ROWS)).map_or(listable, |most| listable.min(most as u64));
        let heading = ["CHANGE", "ID", "TIME", "WHO", "WHAT", "WAS", "WOULD BE", "WHY"];
        let (mut listing, mut left) = (Listing::new(json, if most > 0 { &heading } else { &[] })?, most);
        changes.each(|change| {
            let Some(rest) = left.checked_sub(1) else { return Ok(ControlFlow::Break(())) };
            left = rest;
            listing.row(&change, || cells(&change)).map(ControlFlow::Continue)
        })?;
        if json {
            listing.row(totals, || [])?;
        } else {
            let more =
                (listable > most).then(|| format!("and {} more; --json lists them all", listable - most));
            more.into_iter().chain(summary(totals)).try_for_each(|text| line(&mut listing, text))?;
        }
        listing.flush()?;
        Ok(if self.fail_on_loosened && totals.loosened > 0 { Exit::Denied } else { Exit::Success })
    }
}

fn cells(change: &Change) -> [String; 8] {
    let said = |said: &Said| {
        format!(
            "{} ({})",
            word(said.decision),
            said.policy_rule_cited.as_deref().unwrap_or(said.reason_code.as_str())
        )
    };
    let why = match change.doubt {
        Some(Doubt::Erasure) => "records that it may rest on were erased",
        Some(Doubt::Judge) => "the judge had a say, and is not asked again",
        Some(Doubt::Upstream) => "the upstream's schema and description are not on record",
        None if change.before.decision != change.after.decision || change.direction == Direction::Recited => {
            &change.reason
        }
        None if change.direction == Direction::Loosened => "more of it would be passed on",
        None => "less of it would be passed on",
    };
    let what = match &change.tool {
        Some(tool) if change.event_type != "call" => format!("result of {tool}"),
        tool => or_dash(tool.as_ref().or(Some(&change.event_type))),
    };
    [
        if change.doubt.is_some() { "uncertain".to_owned() } else { change.direction.to_string() },
        change.id.clone(),
        output::time(change.time),
        shorten(&change.principal, 24),
        shorten(&what, 40),
        said(&change.before),
        said(&change.after),
        shorten(why, 100),
    ]
}

fn summary(totals: &Totals) -> Vec<String> {
    let Totals {
        events, loosened, tightened, recited, uncertain, moot, erased, not_judged, overruled, ..
    } = *totals;
    let others = [
        (uncertain, "uncertain"),
        (recited, "the same for another reason"),
        (moot, "would not have come"),
        (erased, "erased"),
        (not_judged, "not judged"),
    ];
    let others: String = others
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {count} {what}"))
        .collect();
    let refused = format!(
        "a reviewer refused {overruled} of the loosened: {}",
        shorten(&totals.overruled_ids.join(", "), 400)
    );
    let all = format!("{}: {loosened} loosened, {tightened} tightened{others}", counted(events, "event"));
    [all].into_iter().chain((overruled > 0).then_some(refused)).collect()
}
