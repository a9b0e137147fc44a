//! The commonest conditions, answered straight from the JSON without the interpreter.
//!
//! This is only ever a shortcut. Whatever is not plainly true or false, such as a missing member or a value of
//! another type, is left to the interpreter, which alone knows CEL's rules for errors.

use std::cmp::Ordering;

use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use cel::parser::Expression;
use serde_json::Value;

use crate::business::Fields;
use crate::decimal;

/// A deeper condition is left to the interpreter, which has a stack to suit.
const MAX_DEPTH: usize = 32;

pub(super) enum Plain {
    /// `&&` goes on while its parts are true, and `||` while they are false.
    While(bool, Box<[Plain; 2]>),
    Not(Box<Plain>),
    Has(Path, String),
    Among(Path, Vec<Literal>),
    Number(Path, fn(Ordering) -> bool, f64),
    Text(Path, fn(&str, &str) -> bool, String),
}

pub(super) enum Literal {
    Truth(bool),
    Number(f64),
    Text(String),
}

pub(super) struct Path {
    root: Root,
    steps: Vec<String>,
}

enum Root {
    Arguments,
    Principal,
    Context,
}

impl Plain {
    pub(super) fn of(expression: &Expression) -> Option<Self> {
        Self::within(expression, MAX_DEPTH)
    }

    pub(super) fn test(&self, fields: Fields<'_>) -> Option<bool> {
        match self {
            Self::While(goes_on, parts) => {
                let [first, second] = &**parts;
                if first.test(fields)? == *goes_on { second.test(fields) } else { Some(!goes_on) }
            }
            Self::Not(inner) => Some(!inner.test(fields)?),
            Self::Has(path, member) => Some(path.object(path.steps.len(), fields)?.contains_key(member)),
            Self::Among(path, literals) => {
                let value = path.value(fields)?;
                literals.iter().try_fold(false, |found, literal| Some(found || literal.equals(value)?))
            }
            Self::Number(path, holds, bound) => number(path.value(fields)?)?.partial_cmp(bound).map(holds),
            Self::Text(path, holds, part) => Some(holds(path.value(fields)?.as_str()?, part)),
        }
    }

    fn within(expression: &Expression, levels: usize) -> Option<Self> {
        let inner = |part| Self::within(part, levels.checked_sub(1)?);
        let CallExpr { func_name, target, args } = match &expression.expr {
            Expr::Call(call) => call,
            Expr::Select(select) if select.test => {
                return Some(Self::Has(Path::of(&select.operand)?, select.field.clone()));
            }
            _ => return Some(Self::Among(Path::of(expression)?, vec![Literal::Truth(true)])),
        };
        let text = |holds, part| match Literal::of(part)? {
            Literal::Text(part) => Some(Self::Text(Path::of(target.as_deref()?)?, holds, part)),
            _ => None,
        };
        let order = |path, holds, bound| match Literal::of(bound)? {
            Literal::Number(bound) => Some(Self::Number(Path::of(path)?, holds, bound)),
            _ => None,
        };
        let among = |path, literals: &[Expression]| {
            Some(Self::Among(Path::of(path)?, literals.iter().map(Literal::of).collect::<Option<_>>()?))
        };
        match (func_name.as_str(), args.as_slice()) {
            (operators::LOGICAL_AND, [a, b]) => Some(Self::While(true, Box::new([inner(a)?, inner(b)?]))),
            (operators::LOGICAL_OR, [a, b]) => Some(Self::While(false, Box::new([inner(a)?, inner(b)?]))),
            (operators::LOGICAL_NOT, [part]) => Some(Self::Not(Box::new(inner(part)?))),
            (operators::EQUALS, [path, literal]) => among(path, std::slice::from_ref(literal)),
            (operators::NOT_EQUALS, [path, literal]) => {
                Some(Self::Not(Box::new(among(path, std::slice::from_ref(literal))?)))
            }
            (operators::IN, [path, Expression { expr: Expr::List(list), .. }])
                if list.optional_indices.is_empty() =>
            {
                among(path, &list.elements)
            }
            (operators::LESS, [path, bound]) => order(path, Ordering::is_lt, bound),
            (operators::LESS_EQUALS, [path, bound]) => order(path, Ordering::is_le, bound),
            (operators::GREATER, [path, bound]) => order(path, Ordering::is_gt, bound),
            (operators::GREATER_EQUALS, [path, bound]) => order(path, Ordering::is_ge, bound),
            ("startsWith", [part]) => text(|text, part| text.starts_with(part), part),
            ("endsWith", [part]) => text(|text, part| text.ends_with(part), part),
            ("contains", [part]) => text(|text, part| text.contains(part), part),
            _ => None,
        }
    }
}

impl Literal {
    fn of(expression: &Expression) -> Option<Self> {
        match &expression.expr {
            Expr::Literal(LiteralValue::Boolean(truth)) => Some(Self::Truth(*truth.inner())),
            // One that a double cannot hold does not load.
            Expr::Literal(LiteralValue::Int(number)) => Some(Self::Number(*number.inner() as f64)),
            Expr::Literal(LiteralValue::Double(number)) => Some(Self::Number(*number.inner())),
            Expr::Literal(LiteralValue::String(text)) => Some(Self::Text(text.inner().to_owned())),
            _ => None,
        }
    }

    fn equals(&self, value: &Value) -> Option<bool> {
        Some(match self {
            Self::Truth(truth) => value.as_bool()? == *truth,
            Self::Number(literal) => number(value)? == *literal,
            Self::Text(text) => value.as_str()? == text,
        })
    }
}

impl Path {
    fn of(mut expression: &Expression) -> Option<Self> {
        let mut steps = Vec::new();
        while let Expr::Select(select) = &expression.expr {
            // The interpreter would read a quoted name with a dot in it as two steps.
            steps.push(Some(&select.field).filter(|field| !select.test && !field.contains('.'))?.clone());
            expression = &select.operand;
        }
        steps.reverse();
        let Expr::Ident(name) = &expression.expr else { return None };
        let root = match name.as_str() {
            "arguments" => Root::Arguments,
            "principal" => Root::Principal,
            "context" => Root::Context,
            _ => return None,
        };
        Some(Self { root, steps })
    }

    fn value<'a>(&self, fields: Fields<'a>) -> Option<&'a Value> {
        let (last, before) = self.steps.split_last()?;
        self.object(before.len(), fields)?.get(last)
    }

    /// The object that this many steps lead to.
    fn object<'a>(&self, steps: usize, fields: Fields<'a>) -> Option<&'a crate::json::Object> {
        let root = match self.root {
            Root::Arguments => fields.arguments.as_object()?,
            Root::Principal => fields.principal,
            Root::Context => fields.context,
        };
        self.steps.iter().take(steps).try_fold(root, |object, step| object.get(step)?.as_object())
    }
}

fn number(value: &Value) -> Option<f64> {
    decimal::as_double(value.as_number()?.as_str())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

    use crate::business::Fields;
    use crate::condition::{Use, Variables, compile};
    use crate::json;

    fn condition() -> impl Strategy<Value = String> {
        let path =
            || select(&["arguments.a", "arguments.b", "arguments.b.a", "principal.a", "context.b"][..]);
        let literal = || select(&["0", "1", "-1", "2.5", "-0.0", "'x'", "'1'", "''", "true", "false"][..]);
        let test = prop_oneof![
            4 => (path(), select(&["==", "!=", "<", "<=", ">", ">="][..]), literal())
                .prop_map(|(path, operator, literal)| format!("{path} {operator} {literal}")),
            1 => (path(), proptest::collection::vec(literal(), 0..3))
                .prop_map(|(path, literals)| format!("{path} in [{}]", literals.join(", "))),
            1 => (path(), select(&["startsWith", "endsWith", "contains"][..]), literal())
                .prop_map(|(path, method, literal)| format!("{path}.{method}({literal})")),
            1 => path().prop_map(|path| format!("has({path})")),
            1 => path().prop_map(str::to_owned),
        ];
        test.prop_recursive(3, 8, 2, |part| {
            prop_oneof![
                (part.clone(), select(&["&&", "||"][..]), part.clone())
                    .prop_map(|(a, operator, b)| format!("({a} {operator} {b})")),
                part.prop_map(|part| format!("!({part})")),
            ]
        })
    }

    fn object() -> impl Strategy<Value = String> {
        let values =
            "0 -0 1 1.0 -1 2.5 1e400 9007199254740993 \"x\" \"xy\" \"1\" true false null [1] {} {\"a\":1}";
        let value = move || select(values.split(' ').collect::<Vec<_>>());
        (value(), select(&["b", "c"][..]), value())
            .prop_map(|(a, key, b)| format!(r#"{{"a":{a},"{key}":{b}}}"#))
    }

    #[test]
    fn a_plain_answer_is_the_interpreters() {
        let answered = std::cell::Cell::new(0);
        let config = Config { cases: 10_000, failure_persistence: None, ..Config::default() };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let agree = |(source, objects): (String, [String; 2])| {
            let [arguments, other] = objects.map(|text| json::parse(text.as_bytes()).unwrap());
            let other = other.as_object().unwrap();
            let fields = Fields { arguments: &arguments, principal: other, context: other };
            let condition = compile(&source, Use::Test).0.unwrap();
            if let Some(plain) = condition.plain.as_ref().and_then(|plain| plain.test(fields)) {
                let (history, hazards) = Default::default();
                let variables =
                    Variables::new("tool", fields, jiff::Timestamp::UNIX_EPOCH, &history, None, &hazards);
                prop_assert_eq!(condition.evaluate(&variables), Ok(plain.into()));
                answered.set(answered.get() + 1);
            }
            Ok(())
        };
        runner.run(&(condition(), [object(), object()]), agree).unwrap();
        assert!(answered.get() > 1_000, "only {} were answered", answered.get());
    }
}
