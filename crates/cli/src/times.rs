//! `--since` and `--until`

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use toolbooth::policy::Period;
use toolbooth_workbench::replay::Range;

use crate::output::Usage;

#[derive(clap::Args)]
pub(crate) struct Times {
    /// Only from this far back, or this date in UTC, such as 7d or 2027-01-01
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only before this
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
}

impl Times {
    /// An empty range is refused, since a check of it would pass whatever the log holds.
    pub(crate) fn range(&self) -> Result<Range, Usage> {
        match (self.since, self.until) {
            (Some(since), Some(until)) if since >= until => {
                Err(Usage("--since must be earlier than --until".into()))
            }
            (since, until) => Ok(Range { since, until }),
        }
    }
}

/// A time back from now such as `30d`, the start of a day in UTC, or an RFC 3339 time.
pub(crate) fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let day = || {
        let date = text.parse::<Date>().ok().filter(|_| text.len() == 10)?;
        Some(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp())
    };
    let time = text.parse().ok().or_else(day).or_else(|| text.parse().ok().map(ago));
    time.ok_or("give a length of time such as 30d, a date such as 2027-01-31, or an RFC 3339 time")
}

pub(crate) fn ago(Period(length): Period) -> Timestamp {
    Timestamp::now().checked_sub(length).unwrap_or(Timestamp::MIN)
}
