//! Programs that are written on the command line: `python -c`, `node -e`, a here-document.
//!
//! They are not parsed. The calls that delete, run, read and send are found by name, outside strings and
//! comments, and judged by the strings that they are given.

use toolbooth_detect::words::is_one_of;

use super::args::Args;
use super::line::Command;
use super::places::Access;
use super::source::{Code, STRING};
use super::{FOREIGN, Kind, STAND_INS, Survey, UNKNOWN, names_secret, network};

const INTERPRETERS: &str = "python py pypy node nodejs deno bun tsx ts-node ruby perl php lua rscript julia";

const RUNS: &str = "system popen Popen run call check_call check_output getoutput execSync \
    execFileSync spawn spawnSync exec shell_exec passthru execute";
const DELETES_TREE: &str = "rmtree rmSync rm_rf rm_r remove_tree removeSync rmdirSync remove_dir fs.rm";
const DELETES: &str = "os.remove unlink unlinkSync File.delete";
const OPENS: &str = "open Path readFileSync readFile File.read file_get_contents readTextFileSync";
const WRITES: &str = "writeFileSync writeFile appendFileSync File.write file_put_contents";
const CHANGES: &str = "write write_text write_bytes dump unlink remove rename copy copyfile move truncate chmod \
    connect writeFileSync writeFile appendFileSync renameSync copyFileSync unlinkSync rmSync file_put_contents";
const FETCHES: &str = "urlopen Request fetch requests.get httpx.get axios.get https.get http.get urlretrieve";
const SENDS: &str = "post put patch sendall sendmail storbinary post_form";

const CLIENTS: &str = "requests httpx aiohttp urllib axios HTTP http. socket LWP";
const DECODES: &str = "b64decode atob fromhex Buffer.from decode64 base64_decode";
const WHOLE_ENVIRONMENT: &str =
    "(os.environ) os.environ.items() (process.env) (ENV) ENV.to_h ENV.each (dotenv_values(";

pub(super) fn judge(survey: &mut Survey, Command { name, args, input, .. }: Command<'_>) {
    let family = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if !is_one_of(family, INTERPRETERS) {
        return;
    }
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
        if family == "node" && parsed.has("-p --print") {
            read(survey, &format!("console.log({program})"));
        } else if is_one_of(family, "perl ruby php") {
            read(survey, &with_brackets(program));
            program.split('`').skip(1).step_by(2).for_each(|line| survey.likely_script(line));
        } else {
            read(survey, program);
        }
    }
}

pub(super) fn read(survey: &mut Survey, text: &str) {
    if !survey.spend(text.len()) {
        return;
    }
    let code = Code::of(text);
    let program = Program {
        calls: code.calls(),
        strings: &code.strings,
        bare: code.skeleton.replace(char::is_whitespace, ""),
    };
    program.files_and_commands(survey);
    program.network(survey);
    if program.prints_secret() {
        survey.add(Kind::Credentials, "the environment");
    }
    if program.mentions("toolbooth") && program.uses("approve answer confirm clear erase") {
        survey.add(Kind::Tampering, "toolbooth");
    }
    if program.uses("exec eval") && (program.uses(FETCHES) || program.uses(DECODES) || text.contains(FOREIGN))
    {
        survey.add(Kind::Opaque, "it runs what was downloaded or decoded");
    }
}

struct Program<'a> {
    /// Each by its dotted name, with its strings.
    calls: Vec<(&'a str, Vec<&'a str>)>,
    strings: &'a [&'a str],
    /// The code without strings, comments and white space.
    bare: String,
}

impl Program<'_> {
    fn files_and_commands(&self, survey: &mut Survey) {
        let (has_scratch, is_at_home) =
            (self.uses("mkdtemp mkdtempSync"), self.uses("home expanduser homedir"));
        let (mut deletes_unnamed, mut patterns) = (false, Vec::new());
        for (call, strings) in &self.calls {
            let is_writing =
                strings.get(1).is_some_and(|mode| mode.len() <= 3 && mode.contains(['w', 'a', '>']));
            match strings.first().copied() {
                None if is_named(call, DELETES_TREE) && !has_scratch => {
                    survey.access(Access::DeleteTree, UNKNOWN)
                }
                None => deletes_unnamed |= is_named(call, DELETES),
                Some(line) if is_named(call, RUNS) && line.contains(' ') => {
                    survey.likely_script(&strings.join(" "))
                }
                Some(_) if is_named(call, RUNS) => {
                    survey.likely_script(
                        &strings
                            .iter()
                            .map(|word| format!("'{}' ", word.replace('\'', "")))
                            .collect::<String>(),
                    );
                }
                Some(url) if url.contains("://") => {}
                Some(path) if is_named(call, DELETES_TREE) => survey.access(Access::DeleteTree, path),
                Some(path) if is_named(call, DELETES) => survey.access(Access::Delete, path),
                Some(path) if is_named(call, WRITES) || is_named(call, "open") && is_writing => {
                    survey.access(Access::Write, path)
                }
                Some(path) if is_named(call, OPENS) => survey.access(Access::Read, path),
                Some(pattern) => patterns.extend(is_named(call, "glob rglob").then_some(pattern)),
            }
        }
        if deletes_unnamed {
            patterns.extend(is_at_home.then_some("~/*.*"));
            survey.keeping(|kind| kind == Kind::Destructive, |survey| survey.each(Access::Delete, &patterns));
        }
        let changes = self.uses(CHANGES);
        for path in self.strings.iter().filter(|text| !text.contains(char::is_whitespace)) {
            survey.keeping(
                |kind| changes || kind != Kind::Tampering,
                |survey| survey.access(Access::Pass, path),
            );
        }
    }

    fn network(&self, survey: &mut Survey) {
        let fetches = self.uses(FETCHES);
        let carries_data = self.mentions(&format!("data= body: method: {STRING},open("))
            || self.reads_environment()
            || self.uses(OPENS) && self.mentions(&format!("{STRING}+"));
        let sends = self.uses(SENDS) && self.mentions(CLIENTS) || fetches && carries_data;
        for url in self.strings.iter().filter(|text| !text.contains(' ')).flat_map(|text| network::urls(text))
        {
            if sends {
                survey.send(url);
            } else if fetches {
                survey.fetch(url);
            }
        }
        let opens_socket = self.mentions("socket net.");
        for (call, strings) in &self.calls {
            if is_named(call, "SMTP SMTP_SSL FTP create_connection HTTPSConnection")
                || opens_socket && is_named(call, "connect")
            {
                strings.iter().take(1).for_each(|host| survey.send(host));
            }
        }
    }

    fn prints_secret(&self) -> bool {
        let prints_by_name = |(call, strings): &(&str, Vec<&str>)| {
            is_named(call, "print console.log")
                && matches!(strings.as_slice(), [name] if !name.contains(' ') && names_secret(name))
        };
        let members =
            self.bare.split("log(process.env.").skip(1).filter_map(|rest| rest.split([')', ',']).next());
        self.mentions(WHOLE_ENVIRONMENT) && !self.uses(RUNS)
            || self.reads_environment() && !self.mentions("bool(") && self.calls.iter().any(prints_by_name)
            || members.filter(|name| !name.contains('?')).any(names_secret)
    }

    fn reads_environment(&self) -> bool {
        self.mentions("environ process.env ENV getenv")
    }

    fn uses(&self, names: &str) -> bool {
        self.calls.iter().any(|(call, _)| is_named(call, names))
    }

    fn mentions(&self, texts: &str) -> bool {
        texts.split(' ').any(|text| self.bare.contains(text))
    }
}

/// Ruby and Perl call without brackets: `system "ls"`.
fn with_brackets(program: &str) -> String {
    let is_call =
        |word: &str| is_named(word, RUNS) || is_named(word, DELETES_TREE) || is_named(word, DELETES);
    let bracketed = |statement: &str| match statement.trim().split_once(' ') {
        Some((call, rest)) if is_call(call) => format!("{call}({rest})\n"),
        _ => statement.to_owned(),
    };
    program.split_inclusive([';', '\n']).map(bracketed).collect()
}

fn is_named(call: &str, names: &str) -> bool {
    names.split_whitespace().any(|name| {
        call.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with(['.', ':']))
    })
}
