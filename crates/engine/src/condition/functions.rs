//! The functions that conditions can call beyond CEL's own.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, RwLock};

use cel::common::ast::operators;
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelString, CelUInt, DYN_TYPE, STRING_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, RuntimeOptions, extensions};
use regex::Regex;

use super::variables::map;
use super::{shell, sql};

/// How many rounds all the comprehensions of one evaluation may take.
const MAX_ITERATIONS: u64 = 1_000_000;

pub(super) const FINITE: &str = "@finite";

type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub(super) fn environment() -> Result<Arc<Env>, String> {
    static ENVIRONMENT: LazyLock<Result<Arc<Env>, String>> =
        LazyLock::new(|| build().map(Arc::new).map_err(|error| error.to_string()));
    ENVIRONMENT.clone()
}

/// Whether the function can be called this way, if there is one of this name.
pub(super) fn takes(name: &str, is_method: bool, arguments: usize) -> Option<bool> {
    let count = arguments + usize::from(is_method) + usize::from(name == "path_within");
    let environment = environment().ok()?;
    let mut overloads = environment.function(name)?.overloads();
    Some(
        overloads.any(|overload| {
            overload.is_member_function() == is_method && overload.arg_types().len() == count
        }),
    )
}

/// CEL does not add an int to a double, but JSON has one kind of number. These do.
pub(super) fn arithmetic_name(operator: &str) -> Option<&'static str> {
    ARITHMETIC.iter().find(|(symbol, ..)| *symbol == operator).map(|(_, name, _)| *name)
}

/// CEL's own `matches` compiles its pattern on every call.
pub(super) fn cached_regex(pattern: &str) -> Result<Arc<Regex>, (String, String)> {
    const MAX_CACHED: usize = 16_384;
    static CACHE: LazyLock<RwLock<HashMap<String, Arc<Regex>>>> = LazyLock::new(RwLock::default);
    if let Some(known) = CACHE.read().ok().and_then(|cache| cache.get(pattern).cloned()) {
        return Ok(known);
    }
    let regex = Arc::new(super::regex(pattern)?);
    if let Ok(mut cache) = CACHE.write() {
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(pattern.to_owned(), regex.clone());
    }
    Ok(regex)
}

type OnDoubles = fn(f64, f64) -> f64;

const ARITHMETIC: [(&str, &str, OnDoubles); 5] = [
    (operators::ADD, "@add", |a, b| a + b),
    (operators::SUBSTRACT, "@subtract", |a, b| a - b),
    (operators::MULTIPLY, "@multiply", |a, b| a * b),
    (operators::DIVIDE, "@divide", |a, b| a / b),
    (operators::MODULO, "@modulo", |a, b| a % b),
];

fn build() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    for library in
        [extensions::strings, extensions::lists, extensions::math, extensions::sets, extensions::network]
    {
        env.add_extension(library)?;
    }
    for (operator, name, on_doubles) in ARITHMETIC {
        env.add_overload_with(name, name, vec![DYN_TYPE, DYN_TYPE], move |operands| {
            arithmetic(operator, on_doubles, operands)
        })?;
    }
    env.add_overload(FINITE, FINITE, vec![DYN_TYPE], |value| {
        finite(value.first().and_then(|value| double(&**value)))
    })?;
    env.add_overload("sum", "sum", vec![DYN_TYPE], |lists| {
        let items = lists.first().and_then(|list| list.downcast_ref::<CelList>());
        finite(items.and_then(|items| items.iter().map(|item| double(&**item)).sum()))
    })?;
    env.add_overload("matches", "matches", vec![STRING_TYPE, STRING_TYPE], matches)?;
    env.add_member_overload("matches", "string.matches", STRING_TYPE, vec![STRING_TYPE], matches)?;
    env.add_overload("path_within", "path_within", vec![STRING_TYPE, STRING_TYPE, STRING_TYPE], |texts| {
        let within = path_within(text(&texts, 0), text(&texts, 1), text(&texts, 2));
        Ok(CowVal::owned(CelBool::from(within.map_err(failed("path_within"))?)))
    })?;
    env.add_overload("url_host", "url_host", vec![STRING_TYPE], |texts| {
        Ok(CowVal::owned(CelString::from(url_host(text(&texts, 0)).map_err(failed("url_host"))?)))
    })?;
    env.add_overload("shell_commands", "shell_commands", vec![STRING_TYPE], |texts| {
        let commands = shell::commands(text(&texts, 0)).map_err(failed("shell_commands"))?;
        Ok(CowVal::Owned(list(commands.into_iter().filter_map(|command| command.name))))
    })?;
    env.add_overload("shell", "shell", vec![STRING_TYPE], |texts| {
        let commands =
            shell::commands(text(&texts, 0)).map_err(failed("shell"))?.into_iter().map(|command| {
                let name = Box::new(CelString::from(command.name.unwrap_or_default()));
                map([
                    ("name", name as Box<dyn Val>),
                    ("args", list(command.args)),
                    ("writes", list(command.writes)),
                ])
            });
        Ok(CowVal::owned(CelList::from(commands.collect::<Vec<_>>())))
    })?;
    env.add_overload("sql", "sql", vec![STRING_TYPE], |texts| {
        let summary = sql::summarize(text(&texts, 0)).map_err(failed("sql"))?;
        let read_only = Box::new(CelBool::from(summary.read_only));
        Ok(CowVal::Owned(map([("read_only", read_only as Box<dyn Val>), ("tables", list(summary.tables))])))
    })?;
    Ok(env)
}

fn arithmetic<'b, 'v>(operator: &str, on_doubles: OnDoubles, operands: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let unfit = || {
        ExecutionError::function_error(operator.trim_matches('_'), "it does not take values of these types")
    };
    let [left, right] = operands.as_slice() else { return Err(unfit()) };
    let (left, right) = (&**left, &**right);
    let is_mixed = left.get_type() != right.get_type() || left.downcast_ref::<CelDouble>().is_some();
    if is_mixed && let (Some(left), Some(right)) = (double(left), double(right)) {
        return finite(Some(on_doubles(left, right)));
    }
    let outcome = match operator {
        operators::ADD => left.as_adder().ok_or_else(unfit)?.add(right),
        operators::SUBSTRACT => left.as_subtractor().ok_or_else(unfit)?.sub(right),
        operators::MULTIPLY => left.as_multiplier().ok_or_else(unfit)?.mul(right),
        operators::DIVIDE => left.as_divider().ok_or_else(unfit)?.div(right),
        _ => left.as_modder().ok_or_else(unfit)?.modulo(right),
    };
    Ok(CowVal::Owned(outcome?.into_owned()))
}

fn double(value: &dyn Val) -> Option<f64> {
    let int = || value.downcast_ref::<CelInt>().map(|int| *int.inner() as f64);
    let uint = || value.downcast_ref::<CelUInt>().map(|uint| *uint.inner() as f64);
    value.downcast_ref::<CelDouble>().map(|double| *double.inner()).or_else(int).or_else(uint)
}

fn finite<'b, 'v>(number: Option<f64>) -> Outcome<'b, 'v> {
    let number = number.filter(|number| number.is_finite()).map(CelDouble::from);
    number
        .map(CowVal::owned)
        .ok_or_else(|| ExecutionError::function_error("arithmetic", "the result is not a number"))
}

fn matches<'b, 'v>(texts: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let pattern = cached_regex(text(&texts, 1)).map_err(|(problem, _)| failed("matches")(problem))?;
    Ok(CowVal::owned(CelBool::from(pattern.is_match(text(&texts, 0)))))
}

/// Compares the paths as written, with `.` and `..` worked out. Symbolic links are not followed.
fn path_within(path: &str, directory: &str, working_directory: &str) -> Result<bool, String> {
    use typed_path::{Utf8TypedPath, Utf8TypedPathBuf};
    /// Linux's own limit. Normalising takes time that grows with the square of the length.
    const MAX_PATH_BYTES: usize = 4096;
    let resolve = |path: &str| -> Result<Utf8TypedPathBuf, String> {
        if path.len().max(working_directory.len()) > MAX_PATH_BYTES {
            return Err(format!("a path is longer than {MAX_PATH_BYTES} bytes"));
        }
        let typed = Utf8TypedPath::derive(path);
        // Another reader would expand these, or split the path elsewhere.
        if path.is_empty()
            || path.starts_with(['~', '$'])
            || path.contains('\0')
            || path.contains("://")
            || typed.is_unix() && path.contains('\\')
        {
            return Err("it is not a plain path".into());
        }
        Ok(if typed.is_absolute() {
            typed.to_path_buf()
        } else {
            Utf8TypedPath::derive(working_directory).join(path)
        })
    };
    let (path, directory) = (resolve(path)?, resolve(directory)?);
    if path.is_absolute() != directory.is_absolute() {
        return Err("one path is relative, and there is no `context.cwd`".into());
    }
    // Two relative paths share an unknown start. It is made deep enough that `..` cannot climb out of it.
    let depth =
        if path.is_absolute() { 0 } else { path.components().count() + directory.components().count() };
    let start = Utf8TypedPathBuf::from(format!("/{}", "\0/".repeat(depth)));
    let whole =
        |path: Utf8TypedPathBuf| if depth == 0 { path } else { start.join(path.as_str()) }.normalize();
    Ok(whole(path).starts_with(whole(directory).as_str()))
}

fn url_host(text: &str) -> Result<String, String> {
    // Browsers and HTTP libraries disagree on where the host ends in such a URL.
    let authority = text.split(['/', '?', '#']).take(3);
    if authority
        .into_iter()
        .any(|part| part.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control()))
    {
        return Err("the URL holds a backslash, space or control character before its path".into());
    }
    let url = url::Url::parse(text).map_err(|error| error.to_string())?;
    Ok(url.host_str().ok_or("the URL has no host")?.trim_end_matches('.').to_ascii_lowercase())
}

fn text<'a>(arguments: &'a [CowVal<'_, '_>], index: usize) -> &'a str {
    arguments
        .get(index)
        .and_then(|argument| argument.downcast_ref::<CelString>())
        .map_or("", |text| text.inner())
}

fn list<'v>(texts: impl IntoIterator<Item = String>) -> Box<dyn Val + 'v> {
    let items = texts.into_iter().map(|text| Box::new(CelString::from(text)) as Box<dyn Val>);
    Box::new(CelList::from(items.collect::<Vec<_>>()))
}

fn failed(function: &'static str) -> impl Fn(String) -> ExecutionError {
    move |cause| ExecutionError::function_error(function, cause)
}
