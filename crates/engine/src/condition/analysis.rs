//! One pass over a parsed condition, which finds what it mentions and adapts it to JSON.
//!
//! The `cel` crate has no type checker, so this is where a misspelt name becomes a load error.

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::parser::Expression;
use toolbooth_detect::words::is_one_of;

use super::{Use, functions, variables};
use crate::state::history::Need;

/// A name in a condition that the policy must know, or something that is wrong whatever the policy says.
pub(crate) enum Mention {
    Argument(Vec<String>),
    /// An argument of an earlier call of one of these tools.
    EarlierArgument(Vec<String>, Vec<String>),
    Tool(String),
    Role(String),
    /// A member of `context`, or `*` for any.
    Context(String),
    Unknown {
        what: &'static str,
        name: String,
        known: &'static str,
    },
    Fault {
        word: String,
        problem: String,
        help: String,
    },
}

pub(super) struct Analysis {
    pub(super) mentions: Vec<Mention>,
    pub(super) needs: Vec<Need>,
    pub(super) depth: usize,
    purpose: Use,
    /// The variables of enclosing comprehensions.
    bound: Vec<(String, Bound)>,
}

#[derive(Clone)]
enum Bound {
    /// An earlier call, of one of these tools if any are named.
    Call(Vec<String>),
    Other,
}

const VARIABLES: &str = "tool arguments principal context now session hazards";
const TYPES: &str = "bool bytes double int list map null_type string type uint optional_type";
const SESSION_MEMBERS: &str = "calls approved_tools last_result last_input";
const CALL_MEMBERS: &str = "tool arguments decision ok result";
const DECISIONS: &str = "approved denied requires_confirmation";
const NAMESPACES: &str = "math sets strings lists optional ip";
const COMMON_FUNCTIONS: &str = "all contains double duration endsWith exists exists_one filter has indexOf int join \
    lowerAscii map matches path_within replace shell shell_commands size split sql startsWith string substring sum \
    timestamp trim upperAscii url_host";

pub(super) fn analyze(expression: &mut Expression, purpose: Use) -> Analysis {
    let mut analysis =
        Analysis { mentions: Vec::new(), needs: Vec::new(), depth: 0, purpose, bound: Vec::new() };
    let is_never_truth = match &expression.expr {
        Expr::Literal(literal) => !matches!(literal, LiteralValue::Boolean(_)),
        Expr::Call(call) => functions::arithmetic_name(&call.func_name).is_some(),
        Expr::List(_) | Expr::Map(_) => true,
        _ => false,
    };
    if is_never_truth && purpose != Use::Key {
        analysis.fault("", "this is never true or false", "compare it with something");
    }
    analysis.visit(expression, 1);
    analysis
}

impl Analysis {
    fn visit(&mut self, expression: &mut Expression, depth: usize) {
        self.depth = self.depth.max(depth);
        if let Some(path) = path_of(expression) {
            self.depth = self.depth.max(depth + path.len());
            return self.path(&path);
        }
        let mut visit = |inner: &mut Expression| self.visit(inner, depth + 1);
        match &mut expression.expr {
            Expr::Select(select) => {
                visit(&mut select.operand);
                if matches!(&select.operand.expr, Expr::Call(call) if call.func_name == "sql") {
                    self.expect_one_of("member of `sql()`", &select.field, "read_only tables");
                }
            }
            Expr::List(list) => list.elements.iter_mut().for_each(visit),
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        visit(&mut entry.key);
                        visit(&mut entry.value);
                    }
                }
            }
            Expr::Comprehension(comprehension) => self.comprehension(comprehension, depth + 1),
            Expr::Call(call) => {
                self.call(call, depth + 1);
                // "NaN" is no more and no less than anything, so it would slip past every comparison.
                if call.func_name == "double" {
                    let args = vec![std::mem::take(expression)];
                    expression.expr =
                        Expr::Call(CallExpr { func_name: functions::FINITE.into(), target: None, args });
                }
            }
            Expr::Literal(LiteralValue::Int(number)) if number.inner().unsigned_abs() > 1 << 53 => {
                let word = number.inner().unsigned_abs().to_string();
                self.fault(
                    &word,
                    "a double cannot hold this number",
                    "compare it in a business rule, which is exact",
                );
            }
            Expr::Struct(_) | Expr::Unspecified => {
                self.fault("", "there are no message types", "write a map")
            }
            Expr::Literal(_) | Expr::Ident(_) => {}
        }
    }

    fn call(&mut self, call: &mut CallExpr, depth: usize) {
        let namespace = call.target.as_deref().and_then(path_of).map(|path| path.join("."));
        let namespace = namespace.filter(|name| is_one_of(name, NAMESPACES) && self.binding(name).is_none());
        let name =
            namespace.as_ref().map_or(call.func_name.clone(), |space| format!("{space}.{}", call.func_name));
        if is_one_of(&name, "all exists exists_one filter map has") {
            return self.fault(
                &name,
                &format!("`{name}` is not called this way"),
                "write it like `list.exists(x, x > 0)` or `has(a.b)`",
            );
        } else if name.starts_with(char::is_alphabetic) {
            match functions::takes(&name, call.target.is_some() && namespace.is_none(), call.args.len()) {
                None => self.mentions.push(Mention::Unknown {
                    what: "function",
                    name: name.clone(),
                    known: COMMON_FUNCTIONS,
                }),
                Some(false) => {
                    self.fault(&name, &format!("`{name}` is not called this way"), "check its arguments")
                }
                Some(true) => {}
            }
        }
        if let Some((path, values)) = comparison(call) {
            values.into_iter().for_each(|value| self.compared(&path, value));
        }
        if let Some(pattern) = call.args.last().and_then(text_of).filter(|_| name == "matches")
            && let Err((problem, help)) = functions::cached_regex(pattern)
        {
            self.mentions.push(Mention::Fault { word: pattern.to_owned(), problem, help });
        }
        let target = call.target.as_deref_mut().filter(|_| namespace.is_none());
        target.into_iter().chain(&mut call.args).for_each(|inner| self.visit(inner, depth));

        // The interpreter knows a comprehension's own sum by its shape, and would copy the list otherwise.
        let is_accumulation = matches!(call.args.first(), Some(Expression { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
        if let Some(mixing) = functions::arithmetic_name(&name).filter(|_| !is_accumulation) {
            call.func_name = mixing.to_owned();
        } else if name == "path_within" {
            self.mentions.push(Mention::Context("cwd".to_owned()));
            call.args.push(Expression { id: 0, expr: Expr::Ident(variables::WORKING_DIRECTORY.into()) });
        }
    }

    fn comprehension(&mut self, comprehension: &mut ComprehensionExpr, depth: usize) {
        let over_calls = self.is_calls(&comprehension.iter_range);
        let item = self.item_of(&comprehension.iter_range, tools_sought(comprehension));

        match tools_sought(comprehension).filter(|_| over_calls) {
            // Only these tools' calls can matter, so the rest of a long session is neither read nor missed.
            Some(tools) => {
                comprehension.iter_range.expr = Expr::Ident(variables::calls_of(&tools));
                self.needs.push(Need::Calls(Some(tools)));
            }
            None => self.visit(&mut comprehension.iter_range, depth),
        }
        self.visit(&mut comprehension.accu_init, depth);
        let outer = self.bound.len();
        self.bound.push((comprehension.iter_var.clone(), item));
        self.bound.push((comprehension.accu_var.clone(), Bound::Other));
        for part in [&mut comprehension.loop_cond, &mut comprehension.loop_step, &mut comprehension.result] {
            self.visit(part, depth);
        }
        self.bound.truncate(outer);
    }

    fn path(&mut self, path: &[String]) {
        let steps: Vec<&str> = path.iter().map(String::as_str).collect();
        let Some((&root, rest)) = steps.split_first() else { return };
        match (self.binding(root), root, rest) {
            (Some(Bound::Call(tools)), _, ["arguments", ..]) => {
                self.mentions.push(Mention::EarlierArgument(tools, path.iter().skip(2).cloned().collect()));
            }
            (Some(Bound::Call(_)), _, [member, ..]) => {
                self.expect_one_of("member of a call", member, CALL_MEMBERS)
            }
            (Some(_), ..) => {}
            (_, "arguments", _) => {
                self.mentions.push(Mention::Argument(path.iter().skip(1).cloned().collect()))
            }
            (_, "session", []) => {
                self.needs.extend([
                    Need::Calls(None),
                    Need::ApprovedTools,
                    Need::LastResult(None),
                    Need::LastInput,
                ]);
            }
            (_, "session", ["calls", ..]) => self.needs.push(Need::Calls(None)),
            (_, "session", ["approved_tools", ..]) => self.needs.push(Need::ApprovedTools),
            (_, "session", ["last_input", ..]) => self.needs.push(Need::LastInput),
            (_, "session", ["last_result", rest @ ..]) => {
                let tool = rest.first().map(|&tool| tool.to_owned());
                self.mentions.extend(tool.clone().map(Mention::Tool));
                self.needs.push(Need::LastResult(tool));
            }
            (_, "session", [member, ..]) => {
                self.expect_one_of("member of `session`", member, SESSION_MEMBERS)
            }
            (_, "context", _) => {
                self.mentions.push(Mention::Context(rest.first().unwrap_or(&"*").to_string()))
            }
            (_, "hazards", _) => {
                self.mentions.push(Mention::Context("*".to_owned()));
                rest.first()
                    .into_iter()
                    .for_each(|kind| self.expect_one_of("hazard", kind, super::hazards::KINDS));
            }
            (_, "tool" | "now", [member, ..]) => {
                self.fault(member, &format!("`{root}` has no members"), "use it whole")
            }
            (_, "result", _) if self.purpose == Use::ResultTest => {}
            (_, name, []) if is_one_of(name, TYPES) => {}
            _ => self.expect_one_of("variable", root, VARIABLES),
        }
    }

    /// Checks a text that a path is compared with, where the path holds the name of something.
    fn compared(&mut self, path: &[String], value: String) {
        let steps: Vec<&str> = path.iter().map(String::as_str).collect();
        match (steps.first().and_then(|root| self.binding(root)), steps.as_slice()) {
            (None, ["tool"] | ["session", "approved_tools" | "last_result"])
            | (Some(Bound::Call(_)), [_, "tool"]) => {
                self.mentions.push(Mention::Tool(value));
            }
            (None, ["principal", "role"]) => self.mentions.push(Mention::Role(value)),
            (None, ["arguments"]) => self.mentions.push(Mention::Argument(vec![value])),
            (Some(Bound::Call(_)), [_, "decision"]) => self.expect_one_of("decision", &value, DECISIONS),
            _ => {}
        }
    }

    fn is_calls(&self, range: &Expression) -> bool {
        let is_path = path_of(range).is_some_and(|path| path == ["session", "calls"]);
        is_path && self.binding("session").is_none()
    }

    /// What the items of `range` are, if only those of `tools` matter.
    fn item_of(&self, range: &Expression, tools: Option<Vec<String>>) -> Bound {
        match &range.expr {
            Expr::Comprehension(inner) if is_filter(inner) => {
                self.item_of(&inner.iter_range, tools.or_else(|| tools_sought(inner)))
            }
            _ if self.is_calls(range) => Bound::Call(tools.unwrap_or_default()),
            _ => Bound::Other,
        }
    }

    fn binding(&self, name: &str) -> Option<Bound> {
        self.bound.iter().rev().find(|(bound, _)| bound == name).map(|(_, item)| item.clone())
    }

    fn expect_one_of(&mut self, what: &'static str, name: &str, known: &'static str) {
        if !is_one_of(name, known) {
            self.mentions.push(Mention::Unknown { what, name: name.to_owned(), known });
        }
    }

    fn fault(&mut self, word: &str, problem: &str, help: &str) {
        self.mentions.push(Mention::Fault { word: word.into(), problem: problem.into(), help: help.into() });
    }
}

/// The steps of `a.b['c'][0]`, or of `has(a.b)`.
pub(super) fn path_of(expression: &Expression) -> Option<Vec<String>> {
    let (parent, step) = match &expression.expr {
        Expr::Ident(name) => return Some(vec![name.clone()]),
        Expr::Select(select) => (&*select.operand, select.field.clone()),
        Expr::Call(call)
            if [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT]
                .contains(&&*call.func_name) =>
        {
            match call.args.as_slice() {
                [parent, Expression { expr: Expr::Literal(LiteralValue::Int(index)), .. }] => {
                    (parent, index.inner().to_string())
                }
                [parent, key] => (parent, text_of(key)?.to_owned()),
                _ => return None,
            }
        }
        _ => return None,
    };
    let mut path = path_of(parent)?;
    path.push(step);
    Some(path)
}

fn text_of(expression: &Expression) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

/// The path and the texts of `path == 'a'`, `path != 'a'`, `path in ['a', 'b']` or `'a' in path`.
fn comparison(call: &CallExpr) -> Option<(Vec<String>, Vec<String>)> {
    let [left, right] = call.args.as_slice() else { return None };
    if ![operators::EQUALS, operators::NOT_EQUALS, operators::IN].contains(&&*call.func_name) {
        return None;
    }
    let (path, other) = path_of(left).map(|path| (path, right)).or_else(|| Some((path_of(right)?, left)))?;
    let texts = match &other.expr {
        Expr::List(list) if call.func_name == operators::IN => list.elements.as_slice(),
        _ => std::slice::from_ref(other),
    };
    Some((path, texts.iter().map(|text| text_of(text).map(str::to_owned)).collect::<Option<_>>()?))
}

/// Whether it gives some of its items as they are.
fn is_filter(comprehension: &ComprehensionExpr) -> bool {
    let Expr::Call(step) = &comprehension.loop_step.expr else { return false };
    let Some(Expr::Call(append)) = step.args.get(1).map(|branch| &branch.expr) else { return false };
    let Some(Expr::List(item)) = append.args.get(1).map(|item| &item.expr) else { return false };
    item.elements.first().and_then(path_of).is_some_and(|path| path == [comprehension.iter_var.clone()])
}

/// The only tools whose calls can affect an `exists`, `exists_one` or `filter`.
fn tools_sought(comprehension: &ComprehensionExpr) -> Option<Vec<String>> {
    let Expr::Call(step) = &comprehension.loop_step.expr else { return None };
    let is_accumulator =
        |part: &Expression| matches!(&part.expr, Expr::Ident(name) if *name == comprehension.accu_var);
    let predicate = match (&*step.func_name, step.args.as_slice()) {
        (operators::LOGICAL_OR, [so_far, predicate]) | (operators::CONDITIONAL, [predicate, _, so_far])
            if is_accumulator(so_far) =>
        {
            predicate
        }
        _ => return None,
    };
    tools_required(predicate, &comprehension.iter_var)
}

fn tools_required(predicate: &Expression, call_variable: &str) -> Option<Vec<String>> {
    let Expr::Call(call) = &predicate.expr else { return None };
    if call.func_name == operators::LOGICAL_AND {
        return call.args.iter().find_map(|part| tools_required(part, call_variable));
    }
    let (path, tools) = comparison(call).filter(|_| call.func_name != operators::NOT_EQUALS)?;
    (path == [call_variable, "tool"]).then_some(tools)
}
