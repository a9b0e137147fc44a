//! Programs that are written on the command line: `python -c`, `node -e`, a here-document, SQL.
//!
//! They are not parsed. The calls that delete, run, read and send are found by name, outside strings and
//! comments, and judged by the strings that they are given.

use toolbooth_detect::words::{self, is_one_of};

use super::args::Args;
use super::line::Command;
use super::places::Access;
use super::{FOREIGN, Kind, STAND_INS, Survey, UNKNOWN, names_secret, network};

const INTERPRETERS: &str = "python py pypy node nodejs deno bun tsx ts-node ruby perl php lua rscript julia";
const DATABASES: &str = "psql pgcli mysql mariadb mycli sqlite sqlcmd duckdb clickhouse-client cockroach cqlsh \
    mongosh mongo redis-cli valkey-cli bq snowsql turso";

const RUNS: &str = "system popen Popen subprocess.run subprocess.call check_call check_output getoutput execSync \
    execFileSync spawn spawnSync exec shell_exec passthru execute";
const DELETES_TREE: &str = "rmtree rmSync rm_rf rm_r remove_tree removeSync rmdirSync remove_dir fs.rm";
const DELETES: &str = "os.remove unlink unlinkSync File.delete";
const OPENS: &str = "open Path readFileSync readFile File.read file_get_contents readTextFileSync";
const WRITES: &str = "writeFileSync writeFile appendFileSync File.write file_put_contents";
const CHANGES: &str = "write write_text write_bytes dump unlink remove rename copy copyfile move truncate chmod \
    connect writeFileSync writeFile appendFileSync renameSync copyFileSync unlinkSync rmSync file_put_contents";
const FETCHES: &str = "urlopen Request fetch requests.get httpx.get axios.get https.get http.get urlretrieve";
const SENDS: &str = "post put patch sendall sendmail storbinary post_form";

/// Stands in the code for a string.
const STRING: char = '\u{e004}';

pub(super) fn judge(survey: &mut Survey, Command { name, args, input, .. }: Command<'_>) {
    let family = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if is_one_of(family, DATABASES) {
        let is_scratch = |arg: &String| {
            arg == ":memory:" || arg.contains('/') && survey.places.is_scratch(&survey.resolve(arg))
        };
        if !args.first().is_some_and(is_scratch) {
            args.iter().chain(input).for_each(|text| {
                query(
                    survey,
                    text.strip_prefix("--")
                        .map_or(text, |option| option.split_once('=').map_or("", |(_, value)| value)),
                )
            });
        }
    } else if is_one_of(family, INTERPRETERS) {
        let options = match family {
            "python" | "py" | "pypy" => "-c",
            "php" => "-r",
            "perl" | "ruby" => "-e -E",
            _ => "-e -p --eval --print",
        };
        let parsed = Args::parse(args, options);
        let mut programs: Vec<String> = parsed.values(options).into_iter().map(str::to_owned).collect();
        match parsed.operands.as_slice() {
            files if !programs.is_empty() && is_one_of(family, "perl ruby") => {
                survey.each(if parsed.has("-i") { Access::Write } else { Access::Read }, files);
            }
            _ if !programs.is_empty() || parsed.has("-m") => {}
            ["eval", program] => programs.push((*program).to_owned()),
            [] | ["-", ..] => programs.extend(input.iter().cloned()),
            [file, ..] => programs.extend(Some(survey.content(file)).filter(|text| text != UNKNOWN)),
        }
        for program in &programs {
            if program.trim().starts_with(STAND_INS) {
                survey.add(Kind::Opaque, name);
            }
            read(survey, program);
        }
    }
}

/// Judges SQL, or a command of MongoDB or Redis.
pub(super) fn query(survey: &mut Survey, text: &str) {
    let code = Code::of(text).skeleton.to_lowercase();
    let uncommented: String =
        code.lines().map(|line| line.split("--").next().unwrap_or(line).to_owned() + "\n").collect();
    for statement in uncommented.split(';') {
        let words: Vec<&str> = words::split(statement).collect();
        let has = |word| words.contains(&word);
        let is_narrowed =
            has("where") && !words.ends_with(&["where", "1", "1"]) && !words.ends_with(&["where", "true"]);
        let destroys = match words.as_slice() {
            ["drop", what, ..] => is_one_of(what, "database schema table keyspace user role owned"),
            ["truncate" | "flushall" | "flushdb", ..] => true,
            ["delete", "from", ..] => !is_narrowed,
            ["update", ..] => has("set") && !is_narrowed,
            ["alter", "table", ..] => words.windows(2).any(|pair| pair == ["drop", "column"]),
            _ => [".dropdatabase(", ".drop()", ".deletemany({})", ".remove({})"]
                .iter()
                .any(|call| statement.contains(call)),
        };
        if destroys {
            survey.add(Kind::Destructive, statement.replace(STRING, "…").trim());
        }
    }
}

pub(super) fn read(survey: &mut Survey, text: &str) {
    if !survey.spend(text.len()) {
        return;
    }
    let code = Code::of(text);
    let calls = code.calls();
    let is_named = |call: &str, names: &str| {
        names.split_whitespace().any(|name| {
            call.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with(['.', ':']))
        })
    };
    let uses = |names: &str| calls.iter().any(|(call, _)| is_named(call, names));
    for (call, strings) in &calls {
        let first = strings.first().copied();
        let is_writing = strings.get(1).is_some_and(|mode| mode.len() <= 3 && mode.contains(['w', 'a', '>']));
        if is_named(call, RUNS) && first.is_some() {
            let quoted = |word: &&str| format!("'{}'", word.replace('\'', ""));
            let line = if first.is_some_and(|line| line.contains(' ')) {
                strings.join(" ")
            } else {
                strings.iter().map(quoted).collect::<Vec<_>>().join(" ")
            };
            survey.likely_script(&line);
        } else if is_named(call, DELETES_TREE) && (first.is_some() || !uses("mkdtemp mkdtempSync")) {
            survey.access(Access::DeleteTree, first.unwrap_or(UNKNOWN));
        } else if let Some(path) = first.filter(|path| !path.contains("://")) {
            if is_named(call, DELETES) {
                survey.access(Access::Delete, path);
            } else if is_named(call, WRITES) || is_named(call, "open") && is_writing {
                survey.access(Access::Write, path);
            } else if is_named(call, OPENS) {
                survey.access(Access::Read, path);
            }
        }
    }
    let changes = uses(CHANGES);
    for path in code.strings.iter().filter(|text| !text.contains(char::is_whitespace)) {
        survey.keeping(|kind| changes || kind != Kind::Tampering, |survey| survey.access(Access::Pass, path));
    }

    let skeleton = code.skeleton.replace(char::is_whitespace, "");
    let reads_environment =
        ["environ", "process.env", "ENV", "getenv"].iter().any(|name| skeleton.contains(name));
    let prints_all = ["(os.environ)", "os.environ.items()", "(process.env)", "(ENV)"]
        .iter()
        .any(|all| skeleton.contains(all));
    let prints_secret = |(call, strings): &(&str, Vec<&str>)| {
        is_named(call, "print console.log")
            && matches!(strings.as_slice(), [name] if !name.contains(' ') && names_secret(name))
    };
    if prints_all && !uses(RUNS)
        || reads_environment && !skeleton.contains("bool(") && calls.iter().any(prints_secret)
    {
        survey.add(Kind::Credentials, "the environment");
    }
    let fetches = uses(FETCHES);
    if uses("exec eval") && (fetches || uses("b64decode atob fromhex Buffer.from decode64 base64_decode"))
        || text.contains(FOREIGN) && uses("exec eval")
    {
        survey.add(Kind::Opaque, "it runs what was downloaded or decoded");
    }
    let has_body = ["data=", "body:", "method:"].iter().any(|key| skeleton.contains(key));
    let sends = uses(SENDS)
        || fetches
            && (has_body || reads_environment || uses(OPENS) && skeleton.contains(&format!("{STRING}+")));
    for url in code.strings.iter().filter(|text| !text.contains(' ')).flat_map(|text| network::urls(text)) {
        if sends {
            survey.send(url);
        } else if fetches {
            survey.fetch(url);
        }
    }
    let opens_socket = skeleton.contains("socket") || skeleton.contains("net.");
    for (call, strings) in &calls {
        if is_named(call, "SMTP SMTP_SSL FTP create_connection HTTPSConnection")
            || opens_socket && is_named(call, "connect")
        {
            strings.iter().take(1).for_each(|host| survey.send(host));
        }
    }
}

/// Code without its comments, and with its strings taken out.
struct Code<'a> {
    skeleton: String,
    strings: Vec<&'a str>,
}

impl<'a> Code<'a> {
    fn of(text: &'a str) -> Self {
        let mut code = Self { skeleton: String::new(), strings: Vec::new() };
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let quote = ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(|quote| rest.starts_with(quote));
            if let Some(quote) = quote {
                let inside = rest.get(quote.len()..).unwrap_or_default();
                let mut is_escaped = false;
                let ends = |&(at, c): &(usize, char)| {
                    let is_end = inside.get(at..).is_some_and(|tail| tail.starts_with(quote))
                        || c == '\n' && matches!(quote, "\"" | "'");
                    let ends = is_end && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                    ends
                };
                let (string, tail) =
                    inside.split_at(inside.char_indices().find(ends).map_or(inside.len(), |(at, _)| at));
                code.strings.push(string);
                code.skeleton.push(STRING);
                rest = tail.strip_prefix(quote).unwrap_or(tail);
            } else if rest.starts_with("# ") || rest.starts_with("// ") {
                rest = rest.trim_start_matches(|c| c != '\n');
            } else {
                code.skeleton.extend((first != STRING).then_some(first));
                rest = rest.get(first.len_utf8()..).unwrap_or_default();
            }
        }
        code
    }

    /// Each call by its dotted name, with the first strings between its brackets.
    fn calls(&self) -> Vec<(&str, Vec<&'a str>)> {
        const MOST_STRINGS: usize = 32;
        let (mut open, mut calls) = (Vec::new(), Vec::new());
        let mut seen = 0;
        for (at, c) in self.skeleton.char_indices() {
            match c {
                STRING => seen += 1,
                '(' => {
                    let before = self.skeleton.get(..at).unwrap_or_default();
                    let name = before.rsplit(|c: char| !c.is_alphanumeric() && !"_.:".contains(c)).next();
                    open.push((name.unwrap_or_default(), seen));
                }
                ')' => calls.extend(open.pop().map(|(name, from)| {
                    (name, self.strings.get(from..seen.min(from + MOST_STRINGS)).unwrap_or_default().to_vec())
                })),
                _ => {}
            }
        }
        calls
    }
}
