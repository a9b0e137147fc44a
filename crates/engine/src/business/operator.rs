//! The fourteen operators.

use std::borrow::Cow;
use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;
use serde_json::Value;

use super::{Facts, FieldPath, Fields, dates};
use crate::{condition, decimal, json};

words! {
    /// The test of a business rule.
    pub Operator {
        LessThan = "less_than",
        LessThanOrEqual = "less_than_or_equal",
        GreaterThan = "greater_than",
        GreaterThanOrEqual = "greater_than_or_equal",
        Equals = "equals",
        NotEquals = "not_equals",
        InList = "in_list",
        NotInList = "not_in_list",
        MatchesRegex = "matches_regex",
        Exists = "exists",
        NotExists = "not_exists",
        BetweenDates = "between_dates",
        BeforeDate = "before_date",
        AfterDate = "after_date",
    }
}

/// An operator and what it compares with.
pub(crate) struct Test {
    operator: Operator,
    operand: Operand,
    /// The pattern of `matches_regex`, where the policy spells it out.
    pattern: Option<Regex>,
}

enum Operand {
    Written(Value),
    From(FieldPath),
    /// A list with a `{ from }` among its items.
    List(Vec<Operand>),
}

/// A problem and its remedy.
type Fault = (String, String);

/// The words that follow "which".
type Problem = Cow<'static, str>;

const INCOMPARABLE: Problem = Cow::Borrowed("cannot be compared with what the rule expects");

impl Test {
    pub(crate) fn new(
        operator: Operator,
        value: Option<Value>,
        read_path: &mut dyn FnMut(&str) -> Option<FieldPath>,
    ) -> Result<Self, Fault> {
        let operand = Operand::new(value.unwrap_or_default(), read_path);
        let fits = |operand: &Operand, test: &dyn Fn(&Value) -> bool| match operand {
            Operand::Written(value) => test(value),
            Operand::From(_) => true,
            Operand::List(_) => false,
        };
        let all_fit = |length: Option<usize>, test: &dyn Fn(&Value) -> bool| match &operand {
            Operand::List(items) => {
                length.is_none_or(|n| n == items.len()) && items.iter().all(|item| fits(item, test))
            }
            whole => fits(whole, &|value| {
                value
                    .as_array()
                    .is_some_and(|items| length.is_none_or(|n| n == items.len()) && items.iter().all(test))
            }),
        };
        let is_scalar = |value: &Value| value.is_boolean() || json::scalar_text(value).is_some();
        let bound = |value: &Value| dates::bound(value.as_str()?, Timestamp::UNIX_EPOCH, &TimeZone::UTC).ok();
        let is_date = |value: &Value| bound(value).is_some();
        let (is_valid, needs) = match operator {
            Operator::LessThan
            | Operator::LessThanOrEqual
            | Operator::GreaterThan
            | Operator::GreaterThanOrEqual => {
                (fits(&operand, &|value| decimal::of(value).is_some()), "a number")
            }
            Operator::Equals | Operator::NotEquals => {
                (fits(&operand, &is_scalar), "one text, number or truth value")
            }
            Operator::InList if matches!(&operand, Operand::Written(Value::Array(items)) if items.is_empty()) => {
                (false, "a list that is not empty")
            }
            Operator::InList | Operator::NotInList => {
                (all_fit(None, &is_scalar), "a list of texts or numbers")
            }
            Operator::MatchesRegex => (fits(&operand, &Value::is_string), "a regular expression, in quotes"),
            Operator::Exists | Operator::NotExists => {
                (matches!(&operand, Operand::Written(Value::Null | Value::Bool(true))), "no value")
            }
            Operator::BetweenDates => {
                (all_fit(Some(2), &is_date), "two dates, like `[2027-01-01, today+30d]`")
            }
            Operator::BeforeDate | Operator::AfterDate => {
                (fits(&operand, &is_date), "a date like `2027-04-03`, an RFC 3339 time, `now` or `today+30d`")
            }
        };
        if !is_valid {
            return Err((format!("this `value` does not fit `{operator}`"), format!("it takes {needs}")));
        }
        let pattern = match (operator, &operand) {
            (Operator::MatchesRegex, Operand::Written(Value::String(pattern))) => {
                Some(whole_value_regex(pattern)?)
            }
            (Operator::BetweenDates, Operand::Written(Value::Array(ends))) => {
                let fixed = |end: &Value| dates::value(end.as_str()?, &TimeZone::UTC).ok();
                if let [Some(first), Some(last)] = &*ends.iter().map(fixed).collect::<Vec<_>>()
                    && first.start() > last.end()
                {
                    return Err(("no date lies between these".into(), "write the earlier one first".into()));
                }
                None
            }
            _ => None,
        };
        Ok(Self { operator, operand, pattern })
    }

    /// Its `operator` and `value`.
    pub(crate) fn as_written(&self) -> (Operator, Value) {
        fn written(operand: &Operand) -> Value {
            match operand {
                Operand::Written(value) => value.clone(),
                Operand::From(path) => serde_json::json!({ "from": path.to_string() }),
                Operand::List(items) => items.iter().map(written).collect(),
            }
        }
        (self.operator, written(&self.operand))
    }

    /// The first value that fails, and why.
    pub(crate) fn apply<'a>(
        &self,
        found: &[Option<&'a Value>],
        facts: Facts<'_>,
    ) -> Result<(), (Option<&'a Value>, Problem)> {
        let expected = self.operand.resolve(facts.fields);
        found.iter().try_for_each(|&value| {
            let outcome = match (self.operator, value, &expected) {
                (Operator::NotExists, None, _) => Ok(true),
                (_, None, _) => Err("is missing".into()),
                (_, Some(_), Err(path)) => {
                    Err(format!("cannot be checked, since `{path}` is missing").into())
                }
                (_, Some(value), Ok(expected)) => self.holds(value, expected, facts),
            };
            match outcome {
                Ok(true) => Ok(()),
                Ok(false) => Err((value, format!("breaks `{}`", self.describe(facts.fields)).into())),
                Err(problem) => Err((value, problem)),
            }
        })
    }

    pub(crate) fn describe(&self, fields: Fields<'_>) -> String {
        let operator = self.operator;
        match (&self.operand, self.operand.resolve(fields)) {
            _ if matches!(operator, Operator::Exists | Operator::NotExists) => operator.to_string(),
            (_, Err(path)) => format!("{operator} {path}"),
            (Operand::From(path), Ok(value)) => {
                format!("{operator} {} ({path})", json::excerpt(&value.to_string()))
            }
            (_, Ok(value)) => format!("{operator} {}", json::excerpt(&value.to_string())),
        }
    }

    fn holds(&self, actual: &Value, expected: &Value, facts: Facts<'_>) -> Result<bool, Problem> {
        let order = || -> Result<Ordering, Problem> {
            Ok(decimal::of(actual).ok_or("is not a number")?.cmp(&decimal::of(expected).ok_or(INCOMPARABLE)?))
        };
        let date = || dates::value(actual.as_str().unwrap_or_default(), facts.zone);
        let bound = |bound: Option<&Value>| {
            bound
                .and_then(|bound| dates::bound(bound.as_str()?, facts.now, facts.zone).ok())
                .ok_or(INCOMPARABLE)
        };
        Ok(match self.operator {
            Operator::LessThan => order()?.is_lt(),
            Operator::LessThanOrEqual => order()?.is_le(),
            Operator::GreaterThan => order()?.is_gt(),
            Operator::GreaterThanOrEqual => order()?.is_ge(),
            Operator::Equals => same(actual, expected, Spelling::Exact).ok_or(INCOMPARABLE)?,
            Operator::NotEquals => !same(actual, expected, Spelling::Loose).ok_or(INCOMPARABLE)?,
            Operator::InList => is_listed(actual, expected, Spelling::Exact).ok_or(INCOMPARABLE)?,
            Operator::NotInList => !is_listed(actual, expected, Spelling::Loose).ok_or(INCOMPARABLE)?,
            Operator::MatchesRegex => {
                let text = actual.as_str().ok_or("is not text")?;
                match &self.pattern {
                    Some(pattern) => pattern.is_match(text),
                    None => expected
                        .as_str()
                        .and_then(|p| whole_value_regex(p).ok())
                        .ok_or(INCOMPARABLE)?
                        .is_match(text),
                }
            }
            Operator::Exists => true,
            Operator::NotExists => false,
            Operator::BetweenDates => {
                let date = date()?;
                date.start() >= bound(expected.get(0))?.start() && date.end() <= bound(expected.get(1))?.end()
            }
            Operator::BeforeDate => date()?.end() < bound(Some(expected))?.start(),
            Operator::AfterDate => date()?.start() > bound(Some(expected))?.end(),
        })
    }
}

impl Operand {
    fn new(value: Value, read_path: &mut dyn FnMut(&str) -> Option<FieldPath>) -> Self {
        match value {
            Value::Array(items) if items.iter().any(Value::is_object) => {
                Self::List(items.into_iter().map(|item| Self::new(item, read_path)).collect())
            }
            Value::Object(ref members) if members.len() == 1 => {
                let from = members.get("from").and_then(Value::as_str).and_then(read_path);
                from.map_or(Self::Written(value), Self::From)
            }
            value => Self::Written(value),
        }
    }

    /// The error is the path that led nowhere.
    fn resolve<'a>(&'a self, fields: Fields<'a>) -> Result<Cow<'a, Value>, &'a FieldPath> {
        match self {
            Self::Written(value) => Ok(Cow::Borrowed(value)),
            Self::From(path) => {
                let found: Vec<&Value> = path.find(fields).into_iter().collect::<Option<_>>().ok_or(path)?;
                match found.as_slice() {
                    [only] if !path.has_wildcard() => Ok(Cow::Borrowed(only)),
                    _ => Ok(Cow::Owned(found.into_iter().cloned().collect())),
                }
            }
            Self::List(items) => {
                let items = items.iter().map(|item| item.resolve(fields).map(Cow::into_owned));
                items.collect::<Result<_, _>>().map(Cow::Owned)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Exact,
    /// Letter case and outer spaces are ignored, so that " kpw" does not slip past a list that bars "KPW".
    Loose,
}

/// Whether two values are the same, if they can be compared.
fn same(actual: &Value, expected: &Value, spelling: Spelling) -> Option<bool> {
    match (actual, expected) {
        (Value::Bool(a), Value::Bool(b)) => Some(a == b),
        (Value::String(a), Value::String(b)) if spelling == Spelling::Exact => Some(a == b),
        (Value::String(a), Value::String(b)) => Some(a.trim().to_uppercase() == b.trim().to_uppercase()),
        _ => {
            let number = |value| {
                let text = json::scalar_text(value)?;
                decimal::parse(if spelling == Spelling::Loose { text.trim() } else { text })
            };
            Some(number(actual)? == number(expected)?)
        }
    }
}

fn is_listed(actual: &Value, list: &Value, spelling: Spelling) -> Option<bool> {
    match list.as_array()?.as_slice() {
        [] => same(actual, actual, spelling).map(|_| false),
        items => items.iter().filter_map(|item| same(actual, item, spelling)).max(),
    }
}

fn whole_value_regex(pattern: &str) -> Result<Regex, Fault> {
    // Checked alone first, or `a)|(b` would escape its brackets.
    condition::regex(pattern).and_then(|_| condition::regex(&format!(r"\A(?:{pattern})\z")))
}
