//! Statements that drop or empty a table. They are read by their words, since each client has commands of its own
//! that no parser of SQL takes.

use toolbooth_detect::words::{self, is_one_of};

use super::args::Args;
use super::command::Command;
use super::source::{Code, STRING};
use super::verbs::Aim;
use super::{Kind, Survey, base_name};

pub(super) const CLIENTS: &str = "psql pgcli mysql mariadb mycli sqlite3 sqlcmd duckdb clickhouse-client cockroach cqlsh \
    mongosh mongo redis-cli valkey-cli bq snowsql turso cypher-shell usql sqlplus";

/// Options that take a value, by which a client reaches its server.
pub(super) const CONNECTION_OPTIONS: &str = "-d -D -h -n -p -P -S -u -U --dbname --database --db --host --port \
    --user --username --pass --password --authenticationDatabase";
const NAME_OPTIONS: &str = "-d -D --dbname --database --db";
/// Programs whose operand is the database.
const TAKE_NAME: &str = "psql pgcli mysql mariadb mycli sqlite3 duckdb mongosh mongo dropdb mysqladmin";

pub(super) fn judge(survey: &mut Survey, Command { name, args, input, .. }: Command<'_>) {
    let is_scratch = |arg: &String| {
        arg == ":memory:" || arg.contains('/') && survey.places.is_scratch(&survey.resolve(arg))
    };
    if is_one_of(name, CLIENTS) && !args.first().is_some_and(is_scratch) {
        let joined = Args::parse(args, "-c -e -Q").values("-c -e -Q --command --execute --eval --query");
        let plain = args.iter().filter(|arg| !arg.starts_with('-')).chain(input).map(String::as_str);
        let texts: Vec<&str> = plain.chain(joined).collect();
        let changes_database = |text: &&str| {
            text.contains("\\c") || words::split(text).any(|word| is_one_of(word, "use USE getSiblingDB"))
        };
        let aim = Aim::of(survey, args, is_on_tests(name, args) && !texts.iter().any(changes_database));
        texts.iter().for_each(|text| statements(survey, text, aim));
    }
}

/// Whether the database that the program opens is named for tests. Its user, host and files tell nothing.
pub(super) fn is_on_tests(program: &str, args: &[String]) -> bool {
    let statement_options = if program.ends_with("restore") { "" } else { "-c -e -f -o -v --eval --file" };
    let args = Args::parse(args, &format!("{CONNECTION_OPTIONS} {statement_options}"));
    let mut names = args.values(NAME_OPTIONS);
    if is_one_of(program, TAKE_NAME) {
        names.extend(args.operands.iter().filter(|operand| !operand.contains(' ') && **operand != "drop"));
    }
    are_for_tests(&names)
}

/// Each is a database's name, file or URL.
pub(super) fn are_for_tests(places: &[impl AsRef<str>]) -> bool {
    let is_for_tests = |place: &str| {
        let path = match place.split_once("://") {
            Some((_, rest)) => {
                rest.split('?').next().and_then(|rest| rest.split_once('/')).unwrap_or_default().1
            }
            None => place,
        };
        !path.contains([' ', '='])
            && words::split(base_name(path))
                .any(|word| is_one_of(word, "test testdb testing e2e tmp temp scratch"))
    };
    !places.is_empty() && places.iter().all(|place| is_for_tests(place.as_ref()))
}

/// Judges SQL, or a command of MongoDB, Redis or an ORM.
pub(super) fn statements(survey: &mut Survey, text: &str, aim: Aim) {
    if !survey.spend(text.len()) {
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
        // With a dot, a table's name may lead to another database.
        let stays_in_tests = aim == Aim::Tests && (!statement.contains('.') || words.first() == Some(&"db"));
        let destroys = match words.as_slice() {
            ["drop", "database", ..] => {
                let name = statement.split_whitespace().skip(2).find(|word| !is_one_of(word, "if exists"));
                aim == Aim::Production || statement.contains(',') || !are_for_tests(name.as_slice())
            }
            ["drop", "user" | "role" | "owned", ..] => true,
            ["drop", "schema", ..] => aim != Aim::Tests || !has("public"),
            _ if stays_in_tests => false,
            ["drop", what, ..] => is_one_of(what, "table view keyspace collection measurement"),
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
