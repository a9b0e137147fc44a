//! A periodic review of what was stopped: drawing decisions, marking them, and the rates that follow.

use std::collections::{BTreeMap, HashMap, HashSet};

use bigdecimal::BigDecimal;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use toolbooth::store::{Action, Error, Filter, Header, Kind, Record};
use toolbooth::{Decision, ReasonCode, Store, review};

use crate::logic::decimal;
use crate::{cause, counted, share};

/// A mark is in its action's name, so that it still counts once the record's contents are erased.
const RIGHT: &str = "marked_right";
const WRONG: &str = "marked_wrong";
/// Fewer wrong verdicts than this are no ground for advice.
const MIN_WRONG: usize = 3;

/// Which decisions to draw.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    /// How many.
    pub size: usize,
    /// The earliest time.
    pub since: Option<Timestamp>,
    /// One seed gives the same decisions. One that is marked makes room for the next.
    pub seed: u64,
}

/// A decision to look at.
#[derive(Clone, Debug, Serialize)]
pub struct Drawn {
    /// Its record's id.
    pub id: String,
    /// When it was given.
    pub time: Timestamp,
    /// The event's type.
    #[serde(rename = "type")]
    pub event_type: String,
    /// The principal's id.
    pub principal: Option<String>,
    /// The tool of a call or result.
    pub tool: Option<String>,
    /// Denied, or held.
    pub decision: Decision,
    /// As in the verdict.
    pub reason_code: ReasonCode,
    /// The rule that the verdict cites.
    #[serde(rename = "policy_rule_cited")]
    pub rule: Option<String>,
    /// As in the verdict.
    pub reason: String,
    /// The event as it was sent, which can be personal data.
    #[serde(skip)]
    pub event: Value,
}

/// What a person thinks of a decision.
#[derive(Clone, Debug)]
pub struct Mark {
    /// Whether it was right to stop the event.
    pub is_right: bool,
    /// Who says so. It cannot be the event's principal.
    pub reviewer: String,
    /// Why, for the record.
    pub note: Option<String>,
}

/// How often stopping was wrong.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Rates {
    /// How many decisions are marked.
    pub marked: u64,
    /// How many of them as wrong.
    pub wrong: u64,
    /// By rule, the most often wrong first.
    pub by_rule: Vec<Rate>,
    /// Thresholds that would have spared wrong verdicts, and other things to try.
    pub advice: Vec<String>,
}

/// How often one rule was wrong.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Rate {
    /// The rule's id, or else the reason code.
    pub rule: String,
    /// How many events it stopped.
    pub stopped: u64,
    /// How many of those are marked.
    pub marked: u64,
    /// How many as wrong.
    pub wrong: u64,
    /// Their share of the marked, or 0.
    pub wrong_rate: f64,
    /// Wilson's 95% interval around that.
    pub interval: (f64, f64),
}

/// Draws evenly from the denied and held decisions that are neither marked nor erased. A call that was sent
/// again while it waited counts once.
///
/// # Errors
/// If the store does not answer.
pub fn draw(store: &Store, draw: &Draw) -> Result<Vec<Drawn>, Error> {
    let marked: HashSet<String> = marks(store)?.into_keys().collect();
    let (mut chosen, mut seen) = (BTreeMap::new(), HashSet::new());
    for decision in [Decision::RequiresConfirmation, Decision::Denied] {
        store.each_decision(&stopped(decision, draw.since), |record| {
            let header = record.header;
            let name = header.approval_id.as_ref().unwrap_or(&header.id);
            let rank = *blake3::Hasher::new()
                .update(&draw.seed.to_le_bytes())
                .update(name.as_bytes())
                .finalize()
                .as_bytes();
            if marked.contains(&header.id) {
                seen.insert(rank);
                chosen.remove(&rank);
            } else if record.event.is_some() && is_policys(header) && !seen.contains(&rank) {
                chosen.entry(rank).or_insert_with(|| header.id.clone());
                if chosen.len() > draw.size {
                    chosen.pop_last();
                }
            }
            Ok(())
        })?;
    }
    chosen.values().filter_map(|id| store.record(id).map(|(record, ..)| drawn(record)).transpose()).collect()
}

/// Marks a denied or held decision, on the record. A later mark takes the place of an earlier one.
///
/// # Errors
/// If `id` is no such decision, the reviewer is its principal, or the store does not answer.
pub fn mark(store: &Store, id: &str, mark: &Mark) -> Result<(), Error> {
    let (Record { header, who, .. }, ..) = store.record(id)?;
    if header.kind != Kind::Decision || header.decision == Some(Decision::Approved) {
        return Err(Error::BadRequest("only a denied or held decision can be marked".into()));
    }
    let principal = who.and_then(|who| who.principal).map(|principal| principal.id);
    review::check_reviewer(&mark.reviewer, &principal.unwrap_or_default())?;
    let mut action =
        Action::new(if mark.is_right { RIGHT } else { WRONG }).by(mark.reviewer.trim()).about(&header.id);
    action.notes.extend(mark.note.as_deref().map(|note| ("note".to_owned(), note.into())));
    store.log(action).map(drop)
}

/// The rates among the decisions that were given from `since` on.
///
/// # Errors
/// If the store does not answer.
pub fn rates(store: &Store, since: Option<Timestamp>) -> Result<Rates, Error> {
    let marks = marks(store)?;
    let mut by_rule = BTreeMap::<String, (u64, Vec<(String, bool)>)>::new();
    for decision in [Decision::RequiresConfirmation, Decision::Denied] {
        store.each_record(&stopped(decision, since), |Record { header, .. }| {
            let mark = marks.get(&header.id).map(|is_right| (header.id.clone(), *is_right));
            if is_policys(&header) || mark.is_some() {
                let (stopped, marked) = by_rule.entry(cause(&header)).or_default();
                *stopped += 1;
                marked.extend(mark);
            }
            Ok(())
        })?;
    }
    let mut rates = Rates::default();
    for (rule, (stopped, marks)) in by_rule {
        let (marked, wrong) =
            (marks.len() as u64, marks.iter().filter(|(_, is_right)| !is_right).count() as u64);
        let wrong_rate = share(wrong, marked).unwrap_or_default();
        let rate =
            Rate { rule, stopped, marked, wrong, wrong_rate, interval: wilson(wrong_rate, marked as f64) };
        if wrong >= MIN_WRONG as u64 {
            let read = |(id, is_right): &(String, bool)| Ok((store.record(id)?.0, *is_right));
            rates.advice.extend(advice(&rate, &marks.iter().map(read).collect::<Result<Vec<_>, Error>>()?));
        }
        (rates.marked, rates.wrong) = (rates.marked + marked, rates.wrong + wrong);
        rates.by_rule.push(rate);
    }
    rates.by_rule.sort_by_key(|rate| std::cmp::Reverse((rate.wrong, rate.marked, rate.stopped)));
    Ok(rates)
}

fn stopped(decision: Decision, since: Option<Timestamp>) -> Filter {
    Filter { kind: Some(Kind::Decision), decision: Some(decision), since, ..Filter::default() }
}

/// An outage and a reviewer's refusal say nothing of the policy.
fn is_policys(header: &Header) -> bool {
    !matches!(header.reason_code, Some(ReasonCode::GuardUnavailable | ReasonCode::HumanDenied))
}

/// Whether each marked record was right, by its newest mark.
fn marks(store: &Store) -> Result<HashMap<String, bool>, Error> {
    let mut marks = HashMap::new();
    store.each_record(
        &Filter { kind: Some(Kind::Admin), ..Filter::default() },
        |Record { header, .. }| {
            let is_right = header
                .action
                .filter(|name| [RIGHT, WRONG].contains(&name.as_str()))
                .map(|name| name == RIGHT);
            marks.extend(header.link.zip(is_right));
            Ok(())
        },
    )?;
    Ok(marks)
}

fn drawn(Record { header, who, detail }: Record) -> Option<Drawn> {
    let (who, detail) = (who.unwrap_or_default(), detail?);
    Some(Drawn {
        id: header.id,
        time: header.time,
        event_type: header.event_type?,
        principal: who.principal.map(|principal| principal.id),
        tool: who.tool,
        decision: header.decision?,
        reason_code: header.reason_code?,
        rule: header.policy_rule_cited,
        reason: detail.verdict?.get("reason")?.as_str()?.to_owned(),
        event: detail.event?,
    })
}

fn wilson(rate: f64, count: f64) -> (f64, f64) {
    const Z: f64 = 1.96;
    let middle = rate * count + Z * Z / 2.0;
    let spread = Z * (rate * (1.0 - rate) * count + Z * Z / 4.0).sqrt();
    let bound = |value: f64| (value / (count + Z * Z)).clamp(0.0, 1.0);
    (bound(middle - spread), bound(middle + spread))
}

/// A number that a verdict may have turned on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Measure {
    /// The field of a business rule, and whether the rule caps it.
    Bounded(String, bool),
    Confidence,
    Argument(String),
}

/// The threshold that spares the most wrong verdicts and none that was right.
fn advice(rate: &Rate, marked: &[(Record, bool)]) -> Option<String> {
    let mut values = BTreeMap::<Measure, Vec<(BigDecimal, bool)>>::new();
    for (record, is_right) in marked {
        for (measure, value) in measures(record) {
            values.entry(measure).or_default().push((value, *is_right));
        }
    }
    let rights = (rate.marked - rate.wrong) as usize;
    let splits = values.iter().flat_map(|(measure, values)| {
        let has_all_rights = values.iter().filter(|(_, is_right)| *is_right).count() == rights;
        let sides: &[bool] = match measure {
            _ if !has_all_rights => &[],
            Measure::Bounded(_, is_cap) => std::slice::from_ref(is_cap),
            Measure::Confidence => &[true],
            // Without a verdict that was right, nothing says that this number matters.
            Measure::Argument(_) if rights == 0 => &[],
            Measure::Argument(_) => &[true, false],
        };
        sides.iter().filter_map(move |from_below| {
            let mut sorted = values.clone();
            sorted.sort_by(|(a, a_right), (b, b_right)| {
                if *from_below { a.cmp(b) } else { b.cmp(a) }.then(b_right.cmp(a_right))
            });
            let spared = sorted.iter().take_while(|(_, is_right)| !is_right).count();
            let (edge, _) = sorted.into_iter().nth(spared.checked_sub(1)?)?;
            Some((spared, measure, *from_below, edge.to_plain_string()))
        })
    });
    let Rate { rule, wrong, marked, .. } = rate;
    let best = splits
        .filter(|(spared, ..)| *spared >= MIN_WRONG)
        .min_by_key(|(spared, ..)| std::cmp::Reverse(*spared));
    let Some((spared, measure, from_below, edge)) = best else {
        let remedy = "no number sets them apart. Turn them into scenarios with `audit show ID --as-case`, and narrow the rule";
        return (rate.wrong_rate >= 0.5)
            .then(|| format!("`{rule}` was wrong in {wrong} of {marked}, and {remedy}."));
    };
    let change = match measure {
        Measure::Confidence => format!("a `screening` threshold above {edge}"),
        Measure::Bounded(path, _) | Measure::Argument(path) => {
            format!("letting `{path}` pass {} {edge}", if from_below { "up to" } else { "from" })
        }
    };
    let all = counted(wrong, "wrong verdict");
    Some(format!(
        "`{rule}`: {change} would have spared {spared} of its {all}, and none of the {rights} marked right."
    ))
}

fn measures(Record { header, detail, .. }: &Record) -> Vec<(Measure, BigDecimal)> {
    let Some((event, verdict)) =
        detail.as_ref().and_then(|detail| detail.event.as_ref().zip(detail.verdict.as_ref()))
    else {
        return Vec::new();
    };
    let found: Vec<(Measure, &Value)> = match header.reason_code {
        Some(ReasonCode::InjectionDetected | ReasonCode::SuspectedInjection) => {
            verdict.get("confidence").map(|value| (Measure::Confidence, value)).into_iter().collect()
        }
        Some(ReasonCode::BusinessRule) => {
            let checks =
                verdict.pointer("/rule_audit/rules_checked").and_then(Value::as_array).into_iter().flatten();
            let cited = checks.filter(|check| {
                check.get("rule_id").and_then(Value::as_str) == header.policy_rule_cited.as_deref()
            });
            let bounded = |check: &Value| {
                let (side, _) = check.get("expected_constraint")?.as_str()?.split_once("_than")?;
                Some(Measure::Bounded(check.get("field_path")?.as_str()?.to_owned(), side == "less"))
            };
            cited.filter_map(|check| bounded(check).zip(check.get("actual_value"))).collect()
        }
        Some(
            ReasonCode::Prohibited
            | ReasonCode::RuleConflict
            | ReasonCode::ConfirmationRule
            | ReasonCode::NotCovered,
        ) => {
            let arguments = event.get("arguments").and_then(Value::as_object).into_iter().flatten();
            let amounts = arguments.filter(|(name, value)| value.is_number() && !crate::is_identifier(name));
            amounts.map(|(name, value)| (Measure::Argument(name.clone()), value)).collect()
        }
        _ => Vec::new(),
    };
    found.into_iter().filter_map(|(measure, value)| Some((measure, decimal(value)?))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_is_wilsons() {
        let rounded = |(low, high): (f64, f64)| format!("{low:.3} {high:.3}");
        assert_eq!(rounded(super::wilson(0.3, 10.0)), "0.108 0.603");
        assert_eq!(rounded(super::wilson(0.0, 0.0)), "0.000 1.000");
    }
}
