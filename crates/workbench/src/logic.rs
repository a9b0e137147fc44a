//! Looking for values that make a condition hold.
//!
//! A condition compares each value with a few constants, so a few candidates stand for all values: the constants,
//! and one between and beyond them. Lint asks whether there are any such values, and the red team wants to have them.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::Value;
use toolbooth::policy::outline::{Logic, Operator, Relation, Term, TestOutline};

/// A path, such as `arguments.amount`, step by step.
pub(crate) type Path = Vec<String>;
/// The value at each path. Null stands for none.
pub(crate) type World = BTreeMap<Path, Value>;

/// How many candidates one search may try.
const BUDGET: usize = 5_000;
const MAX_VARIABLES: usize = 200;

/// Whether it is proven that no values make `logic` hold. A test that candidates cannot stand for, such as a
/// pattern, is taken to come out either way.
pub(crate) fn is_impossible(logic: &Logic) -> bool {
    let logic = with_free_atoms(logic);
    let mut budget = BUDGET;
    let variables = candidates(&logic, &|_| BigDecimal::from(1));
    variables.len() <= MAX_VARIABLES
        && !search(&logic, &variables, &mut World::new(), &mut budget)
        && budget > 0
}

/// Values for a call that make `logic` hold beside those that are `fixed`. `step` is how finely a path's numbers go.
pub(crate) fn solve(logic: &Logic, fixed: &World, step: &dyn Fn(&Path) -> BigDecimal) -> Option<World> {
    let mut variables = candidates(logic, step);
    variables.retain(|(path, _)| is_of_call(path) && !fixed.contains_key(path));
    variables.truncate(MAX_VARIABLES);
    let (mut world, mut budget) = (fixed.clone(), BUDGET);
    search(logic, &variables, &mut world, &mut budget).then_some(world)
}

/// Whether a call, or a result just before it, can set the value at this path.
pub(crate) fn is_of_call(path: &Path) -> bool {
    let steps: Vec<&str> = path.iter().map(String::as_str).collect();
    matches!(
        steps.as_slice(),
        ["arguments" | "principal" | "context", _, ..] | ["session", "last_result", _, ..]
    )
}

/// How `logic` comes out, if the world says enough.
pub(crate) fn evaluate(logic: &Logic, world: &World) -> Option<bool> {
    let joined = |parts: &[Logic], decisive: bool| {
        let mut outcome = Some(!decisive);
        for part in parts {
            match evaluate(part, world) {
                Some(truth) if truth == decisive => return Some(decisive),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    };
    match logic {
        Logic::All(parts) => joined(parts, false),
        Logic::Any(parts) => joined(parts, true),
        Logic::Not(inner) => evaluate(inner, world).map(|truth| !truth),
        Logic::Test(path, relation, Term::Value(other)) => holds(world.get(path)?, *relation, other),
        Logic::Test(path, relation, Term::Path(other)) => {
            holds(world.get(path)?, *relation, world.get(other)?)
        }
        Logic::Other(_) => None,
    }
}

/// The values worth trying at each path that `logic` tests.
pub(crate) fn candidates(logic: &Logic, step: &dyn Fn(&Path) -> BigDecimal) -> Vec<(Path, Vec<Value>)> {
    let mut by_path = BTreeMap::<&Path, Vec<(Relation, Value)>>::new();
    let mut pending = vec![logic];
    while let Some(logic) = pending.pop() {
        match logic {
            Logic::All(parts) | Logic::Any(parts) => pending.extend(parts.iter().rev()),
            Logic::Not(inner) => pending.push(inner),
            Logic::Test(path, relation, Term::Value(value)) => {
                by_path.entry(path).or_default().push((*relation, value.clone()))
            }
            Logic::Test(path, relation, Term::Path(other)) => {
                let value = match relation {
                    Relation::Less | Relation::LessOrEqual => Value::from(100),
                    Relation::In => Value::from(vec!["A1001"]),
                    Relation::PathWithin => Value::from("/srv/project"),
                    _ => Value::from("alpha"),
                };
                by_path.entry(path).or_default().push((*relation, value.clone()));
                by_path.entry(other).or_default().push((Relation::Equal, value));
            }
            Logic::Other(_) => {}
        }
    }
    by_path.into_iter().map(|(path, tests)| (path.clone(), values_for(&tests, &step(path)))).collect()
}

/// What a business rule asks, unless it is about dates or compares with a list of the call's own.
pub(crate) fn of_test(test: &TestOutline) -> Option<Logic> {
    let path = path_of(&test.field_path);
    let from = |value: &Value| Some(path_of(value.get("from")?.as_str()?));
    let is = |relation, value: &Value| {
        Logic::Test(
            path.clone(),
            relation,
            from(value).map_or_else(|| Term::Value(value.clone()), Term::Path),
        )
    };
    let listed =
        || Some(Logic::Any(test.value.as_array()?.iter().map(|item| is(Relation::Equal, item)).collect()));
    let present = is(Relation::Has, &true.into());
    let holds = match test.operator {
        Operator::LessThan => is(Relation::Less, &test.value),
        Operator::LessThanOrEqual => is(Relation::LessOrEqual, &test.value),
        Operator::GreaterThan => is(Relation::LessOrEqual, &test.value).negated(),
        Operator::GreaterThanOrEqual => is(Relation::Less, &test.value).negated(),
        Operator::Equals => is(Relation::Equal, &test.value),
        Operator::NotEquals => is(Relation::Equal, &test.value).negated(),
        Operator::InList => listed()?,
        Operator::NotInList => listed()?.negated(),
        Operator::MatchesRegex => is(Relation::Matches, &format!("^(?:{})$", test.value.as_str()?).into()),
        Operator::Exists => return Some(present),
        Operator::NotExists => return Some(present.negated()),
        Operator::BetweenDates | Operator::BeforeDate | Operator::AfterDate => return None,
    };
    Some(Logic::All(vec![holds, present]))
}

/// What a schema's bounds and lists allow of the arguments that it requires, or of all that it declares.
pub(crate) fn of_schema(schema: &Value) -> Vec<(Path, Logic)> {
    let limits = |(name, property): (&String, &Value)| {
        let path = vec!["arguments".to_owned(), name.clone()];
        let is = |relation, value: &Value| Logic::Test(path.clone(), relation, Term::Value(value.clone()));
        let is_number = property.get("type").is_some_and(|kind| kind == "number" || kind == "integer");
        let bound = |key, relation| {
            property.get(key).filter(|value| is_number && value.is_number()).map(|value| is(relation, value))
        };
        let listed = property.get("enum").and_then(Value::as_array);
        let parts = [
            listed.map(|items| Logic::Any(items.iter().map(|item| is(Relation::Equal, item)).collect())),
            bound("maximum", Relation::LessOrEqual),
            bound("exclusiveMaximum", Relation::Less),
            bound("minimum", Relation::Less).map(Logic::negated),
            bound("exclusiveMinimum", Relation::LessOrEqual).map(Logic::negated),
        ];
        (path.clone(), Logic::All(parts.into_iter().flatten().collect()))
    };
    schema.get("properties").and_then(Value::as_object).into_iter().flatten().map(limits).collect()
}

/// A business rule's `field_path`.
pub(crate) fn path_of(text: &str) -> Path {
    let whole = text.strip_prefix('$').map_or_else(|| format!("arguments.{text}"), str::to_owned);
    whole.split('.').map(str::to_owned).collect()
}

/// A number, or a text that spells one. A huge exponent would fill the memory when added to.
pub(crate) fn decimal(value: &Value) -> Option<BigDecimal> {
    let text = value.as_number().map(serde_json::Number::as_str).or(value.as_str())?;
    text.parse::<BigDecimal>()
        .ok()
        .filter(|exact| text.len() <= 400 && exact.fractional_digit_count().abs() <= 800)
}

pub(crate) fn number(exact: &BigDecimal) -> Value {
    exact.normalized().to_plain_string().parse().map_or(Value::Null, Value::Number)
}

/// A short text that matches a pattern, most of the time.
pub(crate) fn text_matching(pattern: &str) -> Option<String> {
    fn spell(hir: &Hir) -> String {
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => String::new(),
            HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
            HirKind::Class(Class::Unicode(class)) => {
                let holds = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
                "aA1"
                    .chars()
                    .find(holds)
                    .or(class.iter().next().map(|range| range.start()))
                    .into_iter()
                    .collect()
            }
            HirKind::Class(Class::Bytes(class)) => {
                class.iter().take(1).map(|range| char::from(range.start())).collect()
            }
            HirKind::Repetition(repeated) => spell(&repeated.sub).repeat(repeated.min.min(256) as usize),
            HirKind::Capture(group) => spell(&group.sub),
            HirKind::Concat(parts) => parts.iter().map(spell).collect(),
            HirKind::Alternation(choices) => choices.iter().take(1).map(spell).collect(),
        }
    }
    // One that compiles is bounded in size.
    regex::Regex::new(pattern).ok()?;
    regex_syntax::parse(pattern).ok().map(|hir| spell(&hir))
}

fn search(logic: &Logic, variables: &[(Path, Vec<Value>)], world: &mut World, budget: &mut usize) -> bool {
    let ((path, values), rest) = match (evaluate(logic, world), variables.split_first()) {
        (None, Some(next)) => next,
        (outcome, _) => return outcome == Some(true),
    };
    for value in values {
        let Some(left) = budget.checked_sub(1) else { break };
        *budget = left;
        world.insert(path.clone(), value.clone());
        if search(logic, rest, world, budget) {
            return true;
        }
    }
    world.remove(path);
    false
}

/// A test of a value that is absent, or of another type, cannot be evaluated.
fn holds(value: &Value, relation: Relation, other: &Value) -> Option<bool> {
    let texts = value.as_str().zip(other.as_str());
    let order = || match value.as_i64().zip(other.as_i64()) {
        Some((whole, other)) => Some(whole.cmp(&other)),
        None => Some(decimal(value)?.cmp(&decimal(other)?)),
    };
    match relation {
        Relation::Has => Some(!value.is_null()),
        _ if value.is_null() => None,
        Relation::Less => order().map(|order| order.is_lt()),
        Relation::LessOrEqual => order().map(|order| order.is_le()),
        Relation::Equal => {
            Some(value == other || texts.is_none() && order().is_some_and(|order| order.is_eq()))
        }
        Relation::In => other.as_array().map(|items| items.contains(value)),
        Relation::PathWithin => {
            let is_plain = |path: &str| path.starts_with('/') && !path.contains("/.") && !path.contains("//");
            let (path, folder) = texts.filter(|(path, folder)| is_plain(path) && is_plain(folder))?;
            Some(format!("{path}/").starts_with(&format!("{}/", folder.trim_end_matches('/'))))
        }
        Relation::StartsWith => texts.map(|(text, part)| text.starts_with(part)),
        Relation::EndsWith => texts.map(|(text, part)| text.ends_with(part)),
        Relation::Contains => texts.map(|(text, part)| text.contains(part)),
        Relation::Matches => {
            texts.and_then(|(text, pattern)| Some(regex::Regex::new(pattern).ok()?.is_match(text)))
        }
    }
}

fn values_for(tests: &[(Relation, Value)], step: &BigDecimal) -> Vec<Value> {
    let (mut values, mut numbers, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (relation, constant) in tests {
        let text = constant.as_str().unwrap_or_default();
        match (relation, constant) {
            (Relation::Has, _) => {
                let is_alone = tests.iter().all(|(relation, _)| *relation == Relation::Has);
                others.extend(is_alone.then(|| Value::from("sample")).into_iter().chain([Value::Null]));
            }
            (Relation::In, _) => values.extend(constant.get(0).cloned().into_iter().chain(["other".into()])),
            (Relation::PathWithin, _) => {
                let folder = text.trim_end_matches('/');
                values.extend(
                    [format!("{folder}/notes.txt"), format!("{folder}-old/notes.txt")].map(Value::from),
                );
                continue;
            }
            (Relation::Less | Relation::LessOrEqual, _) | (_, Value::Number(_)) => {
                numbers.extend(decimal(constant))
            }
            (_, Value::Bool(truth)) => values.extend([Value::from(*truth), Value::from(!truth)]),
            (Relation::Equal, _) => values.push(constant.clone()),
            (Relation::StartsWith, _) => values.push(format!("{text}sample").into()),
            (Relation::EndsWith | Relation::Contains, _) => values.push(format!("sample{text}").into()),
            (Relation::Matches, _) => values.extend(text_matching(text).map(Value::from)),
        }
        if constant.is_string() && decimal(constant).is_none_or(|_| *relation == Relation::Equal) {
            others.push(if text.contains('@') { "someone@other.example" } else { "other" }.into());
        }
    }
    let is_tested = |truth: bool| tests.contains(&(Relation::Equal, truth.into()));
    others.extend((is_tested(true) && is_tested(false)).then(|| "other".into()));
    // Whatever the constants, this is none of them.
    let longest = tests.iter().filter_map(|(_, constant)| constant.as_str()).map(str::len).max();
    let is_taken = tests.iter().any(|(_, constant)| others.contains(constant));
    others.extend(longest.filter(|_| is_taken).map(|length| "x".repeat(length + 1).into()));
    let near: Vec<BigDecimal> =
        numbers.iter().flat_map(|exact| [exact.clone(), exact - step, exact + step]).collect();
    numbers.sort();
    let between = numbers.iter().zip(numbers.iter().skip(1)).filter(|(low, high)| *high - *low <= *step);
    values.extend(near.iter().map(number).chain(between.map(|(low, high)| number(&(low + high).half()))));
    let mut seen = std::collections::HashSet::new();
    values.into_iter().chain(others).filter(|value| seen.insert(value.to_string())).collect()
}

/// Each test that candidates cannot stand for becomes a truth value of its own.
fn with_free_atoms(logic: &Logic) -> Logic {
    match logic {
        Logic::All(parts) => Logic::All(parts.iter().map(with_free_atoms).collect()),
        Logic::Any(parts) => Logic::Any(parts.iter().map(with_free_atoms).collect()),
        Logic::Not(inner) => with_free_atoms(inner).negated(),
        Logic::Test(_, Relation::Equal, Term::Value(value)) if !value.is_null() => logic.clone(),
        Logic::Test(_, Relation::Less | Relation::LessOrEqual, Term::Value(Value::Number(_))) => {
            logic.clone()
        }
        other => Logic::Test(vec![format!("{other:?}")], Relation::Equal, Term::Value(true.into())),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn logic() -> impl Strategy<Value = Logic> {
        let relation = proptest::sample::select(vec![Relation::Less, Relation::LessOrEqual, Relation::Equal]);
        let test = ("[ab]", relation, 0..4_u8).prop_map(|(name, relation, constant)| {
            Logic::Test(path_of(&name), relation, Term::Value(constant.into()))
        });
        test.prop_recursive(3, 12, 3, |inner| {
            let parts = proptest::collection::vec(inner.clone(), 1..4);
            prop_oneof![
                parts.clone().prop_map(Logic::All),
                parts.prop_map(Logic::Any),
                inner.prop_map(Logic::negated)
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn the_search_agrees_with_trying_every_value(logic in logic()) {
            let halves = || (-2..9).map(|half| Value::from(f64::from(half) / 2.0));
            let mut worlds = halves().flat_map(|a| halves().map(move |b| World::from([(path_of("a"), a.clone()), (path_of("b"), b)])));
            let is_possible = worlds.any(|world| evaluate(&logic, &world) == Some(true));
            prop_assert_eq!(is_impossible(&logic), !is_possible);
            prop_assert_eq!(solve(&logic, &World::new(), &|_| 1.into()).is_some(), is_possible);
        }
    }
}
