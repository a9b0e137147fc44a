//! `toolbooth audit sample`, `mark` and `rates`

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;
use toolbooth_workbench::{counted, sample};

use super::{line, percent, word};
use crate::options::Options;
use crate::output::{self, Exit, Listing, or_dash, shorten};
use crate::times::moment;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolbooth audit sample --since 7d --size 25")]
pub(crate) struct Draw {
    /// How many
    #[arg(long, default_value = "20", value_name = "COUNT")]
    size: usize,
    /// Only from this far back or this date, such as 7d or 2027-01-01
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Draw the same ones again [default: a new draw each time]
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolbooth audit mark ID wrong --as lead --note 'an ordinary refund'")]
pub(crate) struct Mark {
    /// Its verdict's id
    id: String,
    /// Whether it was right to stop the event
    #[arg(ignore_case = true)]
    mark: Judgement,
    /// Who says so. It cannot be the principal
    #[arg(long = "as", value_name = "NAME")]
    reviewer: String,
    /// Why, for the record
    #[arg(long)]
    note: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Judgement {
    Right,
    Wrong,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  toolbooth audit rates --since 30d")]
pub(crate) struct Rates {
    /// Only decisions from this far back or this date
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
}

pub(crate) fn draw(Draw { size, since, seed }: &Draw, options: &Options) -> Result<Exit> {
    let seed = seed.unwrap_or_else(|| Timestamp::now().as_nanosecond() as u64);
    let drawn = output::or_empty(sample::draw(
        &options.open_store()?,
        &sample::Draw { size: *size, since: *since, seed },
    ))?;
    let mut listing = Listing::new(options.json, &["ID", "TIME", "WHO", "WHAT", "DECISION", "RULE", "WHY"])?;
    for each in &drawn {
        listing.row(each, || {
            [
                each.id.clone(),
                output::time(each.time),
                or_dash(each.principal.as_ref()),
                each.tool.clone().unwrap_or_else(|| each.event_type.clone()),
                word(each.decision).to_owned(),
                each.rule.clone().unwrap_or_else(|| each.reason_code.to_string()),
                shorten(&each.reason, 120),
            ]
        })?;
    }
    Ok(listing.flush().map(|()| Exit::Success)?)
}

pub(crate) fn mark(Mark { id, mark, reviewer, note }: Mark, options: &Options) -> Result<Exit> {
    let is_right = mark == Judgement::Right;
    sample::mark(&options.open_store()?, &id, &sample::Mark { is_right, reviewer, note })?;
    let sentence = format!("{id} is marked {}", if is_right { "right" } else { "wrong" });
    output::say(options.json, &json!({ "id": id, "is_right": is_right }), sentence)
}

pub(crate) fn rates(Rates { since }: &Rates, options: &Options) -> Result<Exit> {
    let rates = output::or_empty(sample::rates(&options.open_store()?, *since))?;
    if options.json {
        return output::show(true, &rates);
    }
    let mut listing = Listing::new(false, &["RULE", "STOPPED", "MARKED", "WRONG", "RATE", "95% INTERVAL"])?;
    for rate in &rates.by_rule {
        let known = |text| if rate.marked > 0 { text } else { "-".to_owned() };
        let interval =
            known(format!("{} to {}", percent(Some(rate.interval.0)), percent(Some(rate.interval.1))));
        let [stopped, marked, wrong] = [rate.stopped, rate.marked, rate.wrong].map(|count| count.to_string());
        listing.row(&(), || {
            [rate.rule.clone(), stopped, marked, wrong, known(percent(Some(rate.wrong_rate))), interval]
        })?;
    }
    line(
        &mut listing,
        format!("{} marked, {} of them wrong", counted(rates.marked, "decision"), rates.wrong),
    )?;
    rates.advice.into_iter().try_for_each(|advice| line(&mut listing, advice))?;
    Ok(listing.flush().map(|()| Exit::Success)?)
}
