//! A condition as plain comparisons joined by and, or and not, for the tools that reason about a policy.

use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use cel::parser::Expression;
use serde_json::Value;

use super::analysis::path_of;

/// Deeper parts are not looked into.
const MAX_DEPTH: usize = 64;

/// A condition, or a part of one.
#[derive(Clone, Debug, PartialEq)]
pub enum Logic {
    /// Each holds. With none, it is true.
    All(Vec<Logic>),
    /// One holds. With none, it is false.
    Any(Vec<Logic>),
    /// It does not hold.
    Not(Box<Logic>),
    /// The value at a path, such as `arguments.amount`, stands in a relation to a term.
    Test(Vec<String>, Relation, Term),
    /// Anything else. Equal texts are the same expression.
    Other(String),
}

/// How a value is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named for its CEL operator or function")]
pub enum Relation {
    Less,
    LessOrEqual,
    Equal,
    StartsWith,
    EndsWith,
    Contains,
    Matches,
    Has,
    In,
    PathWithin,
}

/// What a value is compared with.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// A constant.
    Value(Value),
    /// Another value of the call.
    Path(Vec<String>),
}

impl Logic {
    pub(crate) fn of(source: &str) -> Self {
        super::with_stack_for(source.len(), || {
            let parsed = super::parse(source);
            parsed.map_or_else(|_| Self::Other(source.to_owned()), |expression| read(&expression, 0))
        })
    }

    /// Its opposite.
    #[must_use]
    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }
}

fn read(expression: &Expression, depth: usize) -> Logic {
    let known = match &expression.expr {
        Expr::Literal(LiteralValue::Boolean(truth)) if *truth.inner() => Some(Logic::All(Vec::new())),
        Expr::Literal(LiteralValue::Boolean(_)) => Some(Logic::Any(Vec::new())),
        Expr::Call(call) if depth < MAX_DEPTH => read_call(call, depth + 1),
        _ => None,
    };
    let is_has = matches!(&expression.expr, Expr::Select(select) if select.test);
    let relation = if is_has { Relation::Has } else { Relation::Equal };
    let flag = || Some(Logic::Test(path_of(expression)?, relation, Term::Value(true.into())));
    known.or_else(flag).unwrap_or_else(|| Logic::Other(shape(expression)))
}

fn read_call(call: &CallExpr, depth: usize) -> Option<Logic> {
    let parts = || call.args.iter().map(|part| read(part, depth)).collect();
    let test = |left, relation, right| Some(Logic::Test(value_path(left)?, relation, term(right)?));
    // `a < b` is `!(b <= a)`, so the path can stand on either side.
    let ordered = |left, relation, right, opposite| {
        test(left, relation, right).or_else(|| test(right, opposite, left).map(Logic::negated))
    };
    let equal =
        |left, right| test(left, Relation::Equal, right).or_else(|| test(right, Relation::Equal, left));
    let (less, at_most) = (Relation::Less, Relation::LessOrEqual);
    match (call.func_name.as_str(), call.target.as_deref(), call.args.as_slice()) {
        (operators::LOGICAL_AND, ..) => Some(Logic::All(parts())),
        (operators::LOGICAL_OR, ..) => Some(Logic::Any(parts())),
        (operators::LOGICAL_NOT, _, [inner]) => Some(read(inner, depth).negated()),
        (operators::LESS, _, [left, right]) => ordered(left, less, right, at_most),
        (operators::LESS_EQUALS, _, [left, right]) => ordered(left, at_most, right, less),
        (operators::GREATER, _, [left, right]) => ordered(left, at_most, right, less).map(Logic::negated),
        (operators::GREATER_EQUALS, _, [left, right]) => {
            ordered(left, less, right, at_most).map(Logic::negated)
        }
        (operators::EQUALS, _, [left, right]) => equal(left, right),
        (operators::NOT_EQUALS, _, [left, right]) => equal(left, right).map(Logic::negated),
        (operators::IN, _, [left, Expression { expr: Expr::List(list), .. }]) => {
            list.elements.iter().map(|item| equal(left, item)).collect::<Option<_>>().map(Logic::Any)
        }
        (operators::IN, _, [left, list]) => {
            Some(Logic::Test(value_path(left)?, Relation::In, Term::Path(value_path(list)?)))
        }
        ("path_within", None, [path, folder]) => test(path, Relation::PathWithin, folder),
        ("startsWith", Some(text), [part]) => test(text, Relation::StartsWith, part),
        ("endsWith", Some(text), [part]) => test(text, Relation::EndsWith, part),
        ("contains", Some(text), [part]) => test(text, Relation::Contains, part),
        ("matches", Some(text), [pattern]) => test(text, Relation::Matches, pattern),
        _ => None,
    }
}

/// The path of a value, where `has(a.b)` and `a.?b` are not the value itself.
fn value_path(expression: &Expression) -> Option<Vec<String>> {
    match &expression.expr {
        Expr::Select(select) if select.test => None,
        Expr::Call(call) if call.func_name != operators::INDEX => None,
        _ => path_of(expression),
    }
}

fn term(expression: &Expression) -> Option<Term> {
    Some(Term::Value(match &expression.expr {
        Expr::Literal(LiteralValue::Boolean(truth)) => (*truth.inner()).into(),
        Expr::Literal(LiteralValue::Int(number)) => (*number.inner()).into(),
        Expr::Literal(LiteralValue::UInt(number)) => (*number.inner()).into(),
        Expr::Literal(LiteralValue::Double(number)) => (*number.inner()).into(),
        Expr::Literal(LiteralValue::String(text)) => text.inner().into(),
        _ => return value_path(expression).map(Term::Path),
    }))
}

/// The tree as text, without the numbers that the parser gives its nodes.
fn shape(expression: &Expression) -> String {
    let text = format!("{:?}", expression.expr);
    text.split("Expr { id: ").map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit())).collect()
}
