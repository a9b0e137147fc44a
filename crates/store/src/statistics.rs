//! Counts of decisions and reviews by the minute, for charts.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use toolbooth_engine::{Decision, ReasonCode};

use crate::db::sql::{COUNTS, Sql, Value};
use crate::{Error, Header, Kind, Store};

const MAX_PERIODS: i64 = 10_000;
/// The upper ends of the classes of time to review, in seconds. A last class has none.
const REVIEW_CLASSES: [u64; 8] = [10, 30, 60, 300, 900, 3_600, 14_400, 86_400];

/// What happened in a span of time.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Statistics {
    /// Every step of it, in order.
    pub periods: Vec<Period>,
    /// The rules that were cited, the most frequent first.
    pub rules: Vec<RuleCount>,
    /// The codes that decided, the most frequent first.
    pub reasons: Vec<(ReasonCode, u64)>,
    /// The reviewers' answers.
    pub reviews: ReviewTimes,
}

/// The decisions of one step.
#[derive(Clone, Debug, Default, Serialize)]
#[expect(missing_docs, reason = "each counts the decision that it is named after")]
pub struct Period {
    /// When it starts.
    pub start: Timestamp,
    pub approved: u64,
    pub denied: u64,
    pub requires_confirmation: u64,
}

/// The decisions that cited one rule.
#[derive(Clone, Debug, Default, Serialize)]
#[expect(missing_docs, reason = "each counts the decision that it is named after")]
pub struct RuleCount {
    /// Its id.
    pub rule: String,
    pub approved: u64,
    pub denied: u64,
    pub requires_confirmation: u64,
}

/// How reviewers answered, and how long tickets had waited.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ReviewTimes {
    /// How many approvals.
    pub approved: u64,
    /// How many refusals.
    pub denied: u64,
    /// The mean wait.
    pub mean_seconds: Option<f64>,
    /// For each class of waits: up to how many seconds (none for the last), and how many answers.
    pub histogram: Vec<(Option<u64>, u64)>,
}

/// Records to add to the table `counts`: how many, and their total wait in milliseconds.
#[derive(Default)]
pub(crate) struct Counts(BTreeMap<Counted, (u64, u64)>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Counted {
    minute: i64,
    decision: Decision,
    /// A review has none.
    reason: Option<ReasonCode>,
    rule: String,
    review_class: usize,
}

impl Store {
    /// Counts what happened from the start of the minute of `since` until `until`, in steps of whole minutes.
    ///
    /// # Errors
    /// If that is more than 10,000 steps, or the store does not answer.
    pub fn statistics(
        &self,
        since: Timestamp,
        until: Timestamp,
        step: SignedDuration,
    ) -> Result<Statistics, Error> {
        let (first, step) = (minute(since), step.as_mins().clamp(1, i32::MAX.into()));
        let last = minute(until.checked_sub(SignedDuration::from_nanos(1)).unwrap_or(until));
        let steps = (last - first).div_euclid(step) + 1;
        if steps > MAX_PERIODS {
            return Err(Error::BadRequest(format!("that is {steps} steps, and the most is {MAX_PERIODS}")));
        }
        let start = |index| Timestamp::from_second((first + index * step) * 60).unwrap_or(since);
        let mut periods: Vec<_> =
            (0..steps).map(|index| Period { start: start(index), ..Period::default() }).collect();
        let (mut rules, mut reasons) =
            (BTreeMap::<String, RuleCount>::new(), BTreeMap::<ReasonCode, u64>::new());
        let classes = REVIEW_CLASSES.into_iter().map(Some).chain([None]);
        let mut reviews =
            ReviewTimes { histogram: classes.map(|class| (class, 0)).collect(), ..ReviewTimes::default() };
        let mut waited = 0_u64;

        let select = "SELECT (minute - ?1) / ?3, decision, reason, rule, review_class, CAST(sum(count) AS BIGINT),
            CAST(sum(milliseconds) AS BIGINT) FROM counts WHERE minute BETWEEN ?1 AND ?2 GROUP BY 1, 2, 3, 4, 5";
        let mut add = |row: &dyn crate::db::sql::Row| {
            let (Ok(decision), count) = (row.text(1)?.parse(), row.int(5)?) else { return Ok(()) };
            let add_to = |[approved, denied, held]: [&mut u64; 3]| {
                *match decision {
                    Decision::Approved => approved,
                    Decision::Denied => denied,
                    Decision::RequiresConfirmation => held,
                } += count;
            };
            let Ok(reason) = row.text(2)?.parse() else {
                add_to([&mut reviews.approved, &mut reviews.denied, &mut 0]);
                reviews
                    .histogram
                    .get_mut(row.int(4)? as usize)
                    .into_iter()
                    .for_each(|(_, sum)| *sum += count);
                waited = waited.saturating_add(row.int(6)?);
                return Ok(());
            };
            *reasons.entry(reason).or_default() += count;
            if let Some(period) = periods.get_mut(row.int(0)? as usize) {
                add_to([&mut period.approved, &mut period.denied, &mut period.requires_confirmation]);
            }
            if !row.text(3)?.is_empty() {
                let rule = rules.entry(row.text(3)?.to_owned()).or_default();
                add_to([&mut rule.approved, &mut rule.denied, &mut rule.requires_confirmation]);
            }
            Ok(())
        };
        self.backend.read(|transaction| {
            transaction.sql.query(select, &[first.into(), last.into(), step.into()], &mut add)
        })?;

        let answers = reviews.approved + reviews.denied;
        reviews.mean_seconds = (answers > 0).then(|| waited as f64 / 1000.0 / answers as f64);
        let mut rules: Vec<_> = rules.into_iter().map(|(rule, count)| RuleCount { rule, ..count }).collect();
        rules.sort_by_key(|each| std::cmp::Reverse(each.approved + each.denied + each.requires_confirmation));
        let mut reasons: Vec<_> = reasons.into_iter().collect();
        reasons.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        Ok(Statistics { periods, rules, reasons, reviews })
    }
}

impl Counts {
    pub(crate) fn add(&mut self, header: &Header) {
        let Some(decision) = header.decision.filter(|_| matches!(header.kind, Kind::Decision | Kind::Review))
        else {
            return;
        };
        let waited = header.milliseconds_to_review.unwrap_or(0);
        let counted = Counted {
            minute: minute(header.time),
            decision,
            reason: header.reason_code,
            rule: header.policy_rule_cited.clone().unwrap_or_default(),
            review_class: REVIEW_CLASSES.partition_point(|seconds| seconds * 1000 < waited),
        };
        let (count, milliseconds) = self.0.entry(counted).or_default();
        (*count, *milliseconds) = (*count + 1, milliseconds.saturating_add(waited));
    }

    /// Each chain has its own rows, so that writers do not wait for each other.
    pub(crate) fn write(&self, sql: &dyn Sql, chain: u64) -> Result<(), Error> {
        let values = self.0.iter().flat_map(|(counted, (count, milliseconds))| -> [Value<'_>; 8] {
            [
                counted.minute.into(),
                chain.into(),
                counted.decision.as_str().into(),
                counted.reason.map_or("", ReasonCode::as_str).into(),
                (&counted.rule).into(),
                counted.review_class.into(),
                count.into(),
                milliseconds.into(),
            ]
        });
        let add = "(minute, chain, decision, reason, rule, review_class) DO UPDATE SET count = counts.count + excluded.count, milliseconds = counts.milliseconds + excluded.milliseconds";
        sql.insert(&COUNTS, add, &values.collect::<Vec<_>>())
    }
}

fn minute(time: Timestamp) -> i64 {
    time.as_second().div_euclid(60)
}
