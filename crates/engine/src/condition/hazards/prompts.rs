//! Shells, interpreters and clients that start at a prompt. Not every host shows a hook what is typed there.

use toolbooth_detect::words::is_one_of;

use super::super::wrappers::SHELLS;
use super::args::{Args, with_options};
use super::command::Command;
use super::{Kind, Survey, base_name, code, databases};

/// Interpreters in whose code `code.rs` looks for nothing.
const OTHER_INTERPRETERS: &str = "ipython ipython3 bpython irb pry ghci jshell erl r pwsh powershell";
/// Options of interpreters that give them no program, and those among them that take a value.
const SETTINGS: &str =
    "- -i -a -q -u -B -E -I -O -s -S -l --login --quiet --interactive --inspect -NoLogo -NoProfile";
const VALUED_SETTINGS: &str = "-W -X --require --import --env-file --input-type";
/// Subcommands that open a prompt, and the programs that have one.
const CONSOLES: &str = "console dbconsole shell dbshell tinker repl";
const HAVE_CONSOLES: &str = "rails flask django-admin manage.py artisan poetry pipenv hatch pixi";

/// Clients of databases, with the options that give each its work.
const CLIENTS: [(&str, &str); 5] = [
    ("psql pgcli usql", "-c -f -l -V -? --command --file --list"),
    ("mysql mariadb mycli", "-e -V -? --execute --print-defaults"),
    ("mongosh mongo", "-f -h --eval --file"),
    ("redis-cli valkey-cli", "-v --scan --stat --bigkeys --memkeys --hotkeys --latency --eval --rdb"),
    ("sqlcmd clickhouse-client cqlsh cypher-shell snowsql", "-e -f -i -q -Q -v -? --execute --file --query"),
];

pub(super) fn judge(survey: &mut Survey, Command { name, args, input, .. }: Command<'_>) {
    if input.is_empty()
        && (opens_console(name, args) || has_no_program(name, args) || has_no_query(name, args))
    {
        survey.add(Kind::Opaque, &format!("`{name}` would read its commands from its input"));
    }
}

fn opens_console(name: &str, args: &[String]) -> bool {
    let is_interpreter = code::family(name).is_some();
    match args {
        [verb] if is_interpreter || is_one_of(name, HAVE_CONSOLES) => {
            is_one_of(verb, CONSOLES) || name == "rails" && verb == "c"
        }
        [script, verb] if is_interpreter => {
            is_one_of(base_name(script), HAVE_CONSOLES) && is_one_of(verb, CONSOLES)
        }
        _ => false,
    }
}

fn has_no_program(name: &str, args: &[String]) -> bool {
    let family = match code::family(name) {
        // These only print their usage.
        Some("bun" | "rscript") => return false,
        Some(family) => family,
        None if is_one_of(name, OTHER_INTERPRETERS) || is_one_of(name, SHELLS) => name,
        None => return false,
    };
    let takes_value = |option| is_one_of(option, VALUED_SETTINGS) || (family, option) == ("node", "-r");
    let is_setting = |(option, value)| {
        takes_value(option)
            || takes_value(value)
            || is_one_of(value, SETTINGS) && (family, value) != ("php", "-i")
            || value.starts_with("--no-")
            || value.starts_with("--experimental-")
    };
    // `python -i app.py` stays when the program has ended.
    let mut leading = args.iter().take_while(|arg| arg.starts_with('-'));
    with_options(args).all(is_setting)
        || is_one_of(family, "python py pypy ipython node lua julia") && leading.any(|arg| arg == "-i")
}

fn has_no_query(name: &str, args: &[String]) -> bool {
    // Their long options have one dash.
    if is_one_of(name, "sqlite3 duckdb") {
        let is_operand = |(before, arg): &(&str, &str)| {
            !arg.starts_with('-') && !is_one_of(before, "-cmd -init -separator -nullvalue")
        };
        return with_options(args).filter(is_operand).count() < 2
            && !args.iter().any(|arg| is_one_of(arg, "-c -s -f -version --version -help --help"));
    }
    let Some((_, work)) = CLIENTS.iter().find(|(names, _)| is_one_of(name, names)) else { return false };
    let args = Args::parse(args, databases::CONNECTION_OPTIONS);
    let is_work = |operand: &&str| {
        name.ends_with("-cli")
            || operand.ends_with(".js")
            || operand.split_once(' ').is_some_and(|(first, _)| !first.contains('='))
    };
    !args.has(work) && !args.has("--version --help") && !args.operands.iter().any(is_work)
}
