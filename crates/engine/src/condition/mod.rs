//! Conditions in CEL. Any error, and any value that is not a truth value, means "cannot be evaluated",
//! which each gate treats as the stricter outcome.

mod analysis;
mod functions;
mod hazards;
pub(crate) mod logic;
mod plain;
mod shell;
mod sql;
mod syntax;
mod variables;
mod word;
mod wrappers;

use std::sync::OnceLock;

use cel::parser::{Expression, ParseErrors, PrattParser};
use cel::{Context, Value};
use regex::Regex;

pub(crate) use analysis::Mention;
pub(crate) use hazards::Hazards;
pub(crate) use variables::Variables;

use crate::json;
use crate::state::history::Need;
use plain::Plain;

/// The length of the longest condition. It bounds the depth of the tree that evaluation recurses over.
const MAX_SOURCE_BYTES: usize = 64 << 10;

pub(crate) struct Condition {
    source: String,
    /// A plain condition is parsed again if it ever needs the interpreter: its tree is most of a rule's memory.
    expression: OnceLock<Expression>,
    plain: Option<Plain>,
    needs: Vec<Need>,
    /// How deep the expression nests.
    depth: usize,
}

/// What an expression is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Test,
    /// A test that may read `result`.
    ResultTest,
    /// A limit's `key`, which may be any value.
    Key,
}

/// Compiles `source`, and says what it mentions, for the loader to check.
pub(crate) fn compile(source: &str, purpose: Use) -> (Option<Condition>, Vec<Mention>) {
    let fault = |word: &str, problem: String, help: &str| {
        (None, vec![Mention::Fault { word: word.to_owned(), problem, help: help.to_owned() }])
    };
    if source.len() > MAX_SOURCE_BYTES {
        return fault(
            "",
            format!("the condition is longer than {} KiB", MAX_SOURCE_BYTES >> 10),
            "split the rule",
        );
    }
    with_stack_for(source.len(), || match parse(source) {
        Ok(mut expression) => {
            let analysis::Analysis { mentions, needs, depth, .. } =
                analysis::analyze(&mut expression, purpose);
            let plain = Plain::of(&expression);
            let expression = if plain.is_some() { OnceLock::new() } else { expression.into() };
            (Some(Condition { source: source.to_owned(), expression, plain, needs, depth }), mentions)
        }
        Err(errors) => {
            let (cause, (line, column)) =
                errors.errors.first().map_or(("", (1, 1)), |first| (&first.msg, first.pos));
            let rest: String = source
                .lines()
                .nth(line.unsigned_abs().saturating_sub(1))
                .unwrap_or_default()
                .chars()
                .skip(column.unsigned_abs().saturating_sub(1))
                .collect();
            let help = "conditions are CEL, like `arguments.amount <= 100 && principal.team == 'ops'`";
            fault(&rest, format!("this is not valid CEL: {cause}"), help)
        }
    })
}

/// Compiles a regular expression of the policy. The error is a problem and its remedy.
pub(crate) fn regex(pattern: &str) -> Result<Regex, (String, String)> {
    Regex::new(pattern).map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        (
            format!("bad regular expression: {cause}"),
            "the syntax is RE2's: no look-around or back-references".into(),
        )
    })
}

impl Condition {
    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    /// The parts of the session's history that it reads.
    pub(crate) fn needs(&self) -> &[Need] {
        &self.needs
    }

    pub(crate) fn reads_results(&self) -> bool {
        self.needs.iter().any(|need| matches!(need, Need::Calls(_) | Need::LastResult(_)))
    }

    pub(crate) fn test(&self, variables: &Variables<'_>) -> Result<bool, String> {
        if let Some(truth) = self.plain.as_ref().and_then(|plain| plain.test(variables.fields)) {
            return Ok(truth);
        }
        match self.evaluate(variables)? {
            Value::Bool(truth) => Ok(truth),
            other => Err(format!("it gives a value of type {}, not true or false", other.type_of())),
        }
    }

    /// The value as text, in which `7`, `7.0` and `"7"` agree.
    pub(crate) fn key(&self, variables: &Variables<'_>) -> Result<String, String> {
        key_text(&self.evaluate(variables)?)
    }

    fn evaluate(&self, variables: &Variables<'_>) -> Result<Value, String> {
        // Analysis changes nothing in a plain condition.
        let reparse = || with_stack_for(self.source.len(), || parse(&self.source)).unwrap_or_default();
        let expression = self.expression.get_or_init(reparse);
        let mut context = Context::with_env(functions::environment()?);
        context.set_variable_resolver(variables);
        let value = with_stack_for(self.depth * 16, || Value::resolve(expression, &context));
        match variables.take_fault() {
            Some(fault) => Err(fault.to_owned()),
            None => value.map_err(|error| json::excerpt(&error.to_string()).into_owned()),
        }
    }
}

fn parse(source: &str) -> Result<Expression, ParseErrors> {
    PrattParser::new().enable_optional_syntax(true).parse(source)
}

fn key_text(value: &Value) -> Result<String, String> {
    Ok(match value {
        Value::String(text) => text.to_string(),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Bool(truth) => truth.to_string(),
        Value::List(items) => format!("{:?}", items.iter().map(key_text).collect::<Result<Vec<_>, _>>()?),
        other => return Err(format!("a key is text, a number or a list of them, not {}", other.type_of())),
    })
}

/// Runs a recursive parser or interpreter with room for the deepest tree that `size` steps can make.
fn with_stack_for<T>(size: usize, work: impl FnOnce() -> T) -> T {
    let room = (256 << 10) + size.saturating_mul(4 << 10).min(1 << 30);
    stacker::maybe_grow(room, room, work)
}
