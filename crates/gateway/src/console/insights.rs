//! Charts: decisions over time, the rules and reasons behind them, and the time to review.

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use toolbooth::store::{self, ReviewTimes, Statistics};
use toolbooth::{ReasonCode, Store};

use super::access::Viewer;
use super::layout::{self, Page, Section};
use super::{Problem, address, reasons};
use crate::html::chart::{self, DECISIONS, Row};
use crate::html::{self, Tone};
use crate::serve::Permission;

const MOST_BARS: usize = 8;

#[derive(Clone, Copy)]
struct Range {
    word: &'static str,
    name: &'static str,
    step_minutes: i64,
    steps: i64,
    /// How a step is labelled, for `strftime`.
    label: &'static str,
}

const HOUR: Range = Range { word: "1h", name: "Hour", step_minutes: 1, steps: 60, label: "%H:%M" };
const DAY: Range = Range { word: "24h", name: "Day", step_minutes: 60, steps: 24, label: "%H:%M" };
const RANGES: [Range; 4] = [
    HOUR,
    DAY,
    Range { word: "7d", name: "Week", step_minutes: 6 * 60, steps: 28, label: "%a %Hh" },
    Range { word: "30d", name: "Month", step_minutes: 24 * 60, steps: 30, label: "%-d %b" },
];

pub(super) async fn page(viewer: Viewer) -> Result<Page, Problem> {
    viewer.require(Permission::ReadAudit)?;
    viewer
        .work(|viewer, booth| {
            let (range, statistics) =
                match RANGES.into_iter().find(|range| range.word == viewer.query.get("range")) {
                    Some(range) => (range, range.of(booth.store())?),
                    // A log that has only just begun would be one column of a day.
                    None => match (HOUR.of(booth.store())?, DAY.of(booth.store())?) {
                        (hour, day) if totals(&hour) == totals(&day) => (HOUR, hour),
                        (_, day) => (DAY, day),
                    },
                };
            Ok(layout::page(viewer, Section::Insights, "Insights", render(range, &statistics)))
        })
        .await
}

impl Range {
    /// Its last step is the one that is running.
    fn of(self, store: &Store) -> Result<Statistics, store::Error> {
        let step = self.step_minutes * 60;
        let end = (Timestamp::now().as_second().div_euclid(step) + 1) * step;
        let time = |second| Timestamp::from_second(second).unwrap_or_default();
        store.statistics(time(end - step * self.steps), time(end), SignedDuration::from_secs(step))
    }
}

fn render(range: Range, statistics: &Statistics) -> Markup {
    let [approved, held, denied] = totals(statistics);
    let periods: Vec<Row> = (statistics.periods.iter())
        .map(|each| {
            (
                each.start.strftime(range.label).to_string(),
                vec![each.approved, each.requires_confirmation, each.denied],
            )
        })
        .collect();
    let rules: Vec<Row> = (statistics.rules.iter().take(MOST_BARS))
        .map(|each| (each.rule.clone(), vec![each.approved, each.requires_confirmation, each.denied]))
        .collect();
    let is_stop =
        |(code, _): &&(ReasonCode, u64)| !matches!(code, ReasonCode::Permitted | ReasonCode::HumanApproved);
    let stops = statistics.reasons.iter().filter(is_stop).take(MOST_BARS);
    let codes: Vec<Row> = stops.clone().map(|(code, count)| (reasons::title(*code), vec![*count])).collect();
    let by_code = |title: &str| {
        let (code, _) = stops.clone().find(|(code, _)| reasons::title(*code) == title)?;
        Some(address("/console/audit", &[("code", code.as_str())]))
    };
    let or_nothing = |rows: &[Row], chart: Markup| html! { @if rows.is_empty() { p.muted { "None in this period." } } @else { (chart) } };
    let ranges = html! {
        nav.tabs aria-label="Period" {
            @for each in RANGES {
                a href={ "?range=" (each.word) } aria-current=[(each.word == range.word).then_some("true")] { (each.name) }
            }
        }
    };
    html! {
        (layout::heading(html! { "Insights" }, html! { "The last " (range.name.to_lowercase()) ". Times are in UTC." }, ranges))
        (html::stats(&[
            ("Approved", html::count(approved)),
            ("Held", html::count(held)),
            ("Denied", html::count(denied)),
            ("Mean time to review", statistics.reviews.mean_seconds.map_or_else(|| "–".to_owned(), html::duration)),
        ]))
        (html::card("Decisions over time", chart::columns("Decisions over time", &DECISIONS, &periods)))
        div.pair.three {
            (html::card("Top rules", or_nothing(&rules, chart::bars(&DECISIONS, &rules, |rule| Some(address("/console/audit", &[("rule", rule)]))))))
            (html::card("Why events were held or denied", or_nothing(&codes, chart::bars(&[("Events", Tone::Accent)], &codes, by_code))))
            (html::card("Time to review", review_times(&statistics.reviews)))
        }
    }
}

fn review_times(reviews: &ReviewTimes) -> Markup {
    let label = |bound: Option<u64>| {
        bound.map_or_else(
            || "Longer".to_owned(),
            |seconds| format!("Up to {}", html::duration(seconds as f64)),
        )
    };
    let rows: Vec<Row> =
        reviews.histogram.iter().map(|(bound, count)| (label(*bound), vec![*count])).collect();
    html! {
        @if reviews.approved + reviews.denied == 0 { p.muted { "No ticket was answered in this period." } }
        @else {
            p.muted { "Reviewers approved " (html::count(reviews.approved)) " and refused " (html::count(reviews.denied)) "." }
            (chart::bars(&[("Answers", Tone::Accent)], &rows, |_| None))
        }
    }
}

fn totals(statistics: &Statistics) -> [u64; 3] {
    statistics.periods.iter().fold([0; 3], |[approved, held, denied], period| {
        [approved + period.approved, held + period.requires_confirmation, denied + period.denied]
    })
}
