//! Statements that drop or empty a table. They are read by their words, since each client has commands of its own
//! that no parser of SQL takes.

use toolbooth_detect::words::{self, is_one_of};

use super::args::Args;
use super::command::Command;
use super::source::{Code, STRING};
use super::verbs::Aim;
use super::{Kind, Survey};

const CLIENTS: &str = "psql pgcli mysql mariadb mycli sqlite3 sqlcmd duckdb clickhouse-client cockroach cqlsh \
    mongosh mongo redis-cli valkey-cli bq snowsql turso cypher-shell usql sqlplus";

pub(super) fn judge(survey: &mut Survey, Command { name, args, input, .. }: Command<'_>) {
    let is_scratch = |arg: &String| {
        arg == ":memory:" || arg.contains('/') && survey.places.is_scratch(&survey.resolve(arg))
    };
    if is_one_of(name, CLIENTS) && !args.first().is_some_and(is_scratch) {
        let joined = Args::parse(args, "-c -e -Q").values("-c -e -Q --command --execute --eval --query");
        let plain = args.iter().filter(|arg| !arg.starts_with('-')).chain(input).map(String::as_str);
        plain.chain(joined).for_each(|text| statements(survey, text, args));
    }
}

/// Judges SQL, or a command of MongoDB, Redis or an ORM. `args` are those of the client, which name the database.
pub(super) fn statements(survey: &mut Survey, text: &str, args: &[String]) {
    if !survey.spend(text.len() + args.iter().map(|arg| arg.len() + 1).sum::<usize>()) {
        return;
    }
    let aim = survey.aim(args);
    if aim == Aim::Tests {
        return;
    }
    let code = Code::of(text).skeleton.to_lowercase();
    let uncommented: String =
        code.lines().map(|line| line.split("--").next().unwrap_or(line).to_owned() + "\n").collect();
    let mut pieces = uncommented.split("/*");
    let start = pieces.next().unwrap_or_default().to_owned();
    let uncommented =
        pieces.fold(start, |all, piece| all + " " + piece.split_once("*/").map_or(piece, |(_, rest)| rest));
    for statement in uncommented.split(';') {
        let words: Vec<&str> = words::split(statement).collect();
        let has = |word| words.contains(&word);
        let is_narrowed =
            has("where") && !words.ends_with(&["where", "1", "1"]) && !words.ends_with(&["where", "true"]);
        let destroys = match words.as_slice() {
            ["drop", what, names @ ..] => {
                is_one_of(what, "database schema table view keyspace user role owned collection measurement")
                    && (aim == Aim::Production || statement.contains(',') || survey.aim(names) != Aim::Tests)
            }
            ["truncate" | "flushall" | "flushdb", ..] => true,
            ["match", ..] => has("delete") && !is_narrowed && !statement.contains('{'),
            ["delete" | "with", ..] => {
                words.windows(2).any(|pair| pair == ["delete", "from"]) && !is_narrowed
            }
            ["update", ..] => has("set") && !is_narrowed,
            ["alter", "table", ..] => words.windows(2).any(|pair| pair == ["drop", "column"]),
            _ => [
                ".dropdatabase(",
                ".drop()",
                ".deletemany({})",
                ".deletemany()",
                ".drop_all(",
                ".drop_database(",
                ".drop_collection(",
                ".delete_many({})",
                "truncate()",
                ".flushall(",
                ".flushdb(",
                ".remove({})",
                ".all().delete(",
                ".delete_all",
                ".destroy_all",
            ]
            .iter()
            .any(|call| statement.contains(call)),
        };
        if destroys {
            survey.add(Kind::Destructive, statement.replace(STRING, "…").trim());
        } else if words.first() == Some(&"grant") && has("to")
            || words.first() == Some(&"alter") && has("superuser")
        {
            survey.add(Kind::Privilege, statement.replace(STRING, "…").trim());
        }
    }
}
