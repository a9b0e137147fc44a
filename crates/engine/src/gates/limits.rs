//! Caps on counts and sums, over sliding windows.
//!
//! A counter is a running total and a queue of what makes it up. Each entry is added once and dropped once.

use bigdecimal::{BigDecimal, One, Zero};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::decide::{Attempt, Case};
use crate::policy::Limit;
use crate::policy::file::Per;
use crate::state::{Row, Scope};
use crate::{ReasonCode, decimal};

/// What a call will add to a counter if it is approved.
pub(crate) struct Reservation {
    row: Row,
    counter: Counter,
    amount: BigDecimal,
    slides: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Counter {
    total: BigDecimal,
    /// The numbers of the entries that are still in the window.
    entries: std::ops::Range<u64>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    time: Timestamp,
    amount: BigDecimal,
}

pub(crate) fn check(case: &mut Case<'_>, call: &Attempt<'_>) -> Vec<Reservation> {
    let mut reservations = Vec::new();
    for limit in &call.plan.limits {
        let id = &limit.id;
        let objection = match reserve(case, call, limit) {
            Err(cause) => {
                case.object(ReasonCode::RuleError, format!("the limit `{id}` cannot be evaluated: {cause}"))
            }
            Ok(Reservation { counter, amount, .. }) if &counter.total + &amount > limit.max => {
                let [used, amount, max] =
                    [&counter.total, &amount, &limit.max].map(BigDecimal::to_plain_string);
                let reason =
                    format!("the limit `{id}` allows {max}; {used} is used, and this call adds {amount}");
                let objection = case.object(ReasonCode::LimitExceeded, reason);
                objection.message.clone_from(&limit.message);
                objection
            }
            Ok(reservation) => {
                reservations.push(reservation);
                continue;
            }
        };
        objection.rule = Some(id.clone());
    }
    reservations
}

pub(crate) fn spend(case: &mut Case<'_>, reservations: Vec<Reservation>) {
    for Reservation { row, mut counter, amount, slides } in reservations {
        counter.total += &amount;
        if slides {
            case.state.put(entry_row(&row, counter.entries.end), &Entry { time: case.now, amount });
            counter.entries.end += 1;
        }
        case.state.put(row, &counter);
    }
}

fn reserve(case: &mut Case<'_>, call: &Attempt<'_>, limit: &Limit) -> Result<Reservation, String> {
    let amount = match &limit.sum {
        None => BigDecimal::one(),
        Some(path) => {
            let amounts = path.find(case.fields(call.arguments)).into_iter().map(|value| decimal::of(value?));
            let sum = amounts.map(|amount| Some(amount?.max(BigDecimal::zero()))).sum::<Option<BigDecimal>>();
            sum.ok_or_else(|| format!("`{path}` is missing or not a number"))?
        }
    };
    let key = limit.key.as_ref().map(|key| case.key(key, call)).transpose()?;
    let (scope, principal) = match limit.per {
        Per::Session => (Scope::Session, None),
        Per::Principal => (Scope::Shared, Some(case.event.principal.id())),
        Per::Global => (Scope::Shared, None),
    };
    let row = Row { scope, key: format!("limit/{}", serde_json::json!([limit.id, principal, key])) };
    let mut counter: Counter = case.state.get(&row).unwrap_or_default();

    let first = counter.entries.start;
    while let Some(window) = limit.window.filter(|_| !counter.entries.is_empty()) {
        let oldest = entry_row(&row, counter.entries.start);
        let entry =
            case.state.get::<Entry>(&oldest).filter(|entry| case.now.duration_since(entry.time) >= window);
        let Some(entry) = entry else { break };
        counter.total -= entry.amount;
        counter.entries.start += 1;
        case.state.remove(oldest);
    }
    // What was counted before the limit had a window has no time, and would otherwise never leave it.
    let is_timeless = limit.window.is_some() && counter.entries.is_empty() && !counter.total.is_zero();
    if is_timeless {
        case.state.put(
            entry_row(&row, counter.entries.end),
            &Entry { time: case.now, amount: counter.total.clone() },
        );
        counter.entries.end += 1;
    }
    if is_timeless || counter.entries.start != first {
        case.state.put(row.clone(), &counter);
    }
    Ok(Reservation { row, counter, amount, slides: limit.window.is_some() })
}

fn entry_row(counter: &Row, number: u64) -> Row {
    Row { scope: counter.scope, key: format!("{}/{number}", counter.key) }
}
