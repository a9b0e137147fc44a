//! Programs that are written on the command line: `python -c`, `node -e`, a here-document.
//!
//! They are not parsed. The calls that delete, run, read and send are found by name, outside strings and
//! comments, and judged by the strings that they are given.

use toolbooth_detect::words::is_one_of;

use super::args::Args;
use super::command::Command;
use super::places::Access;
use super::source::{Call, Code, STRING};
use super::verbs::Aim;
use super::{FOREIGN, Kind, STAND_INS, Survey, UNKNOWN, databases, names_secret, network};

const INTERPRETERS: &str = "python py pypy node nodejs deno bun tsx ts-node ruby perl php lua rscript julia";

const RUNS: &str = "system popen Popen run call check_call check_output getoutput execSync \
    execFileSync spawn spawnSync exec shell_exec passthru execute";
const DELETES_TREE: &str = "rmtree rmSync rm_rf rm_r remove_tree removeSync rmdirSync remove_dir fs.rm";
const DELETES: &str = "os.remove unlink unlinkSync File.delete";
const MAKES_SCRATCH: &str = "mkdtemp mkdtempSync mkstemp TemporaryDirectory gettempdir tmpdir";
const LISTS: &str = "walk listdir scandir iterdir readdirSync";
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
    let Some(family) = family(name) else { return };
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

/// The program's name without its version, if it is an interpreter.
pub(super) fn family(name: &str) -> Option<&str> {
    let family = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    is_one_of(family, INTERPRETERS).then_some(family)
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
    program.commands(survey);
    program.files(survey);
    program.network(survey);
    program.data(survey);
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
    calls: Vec<Call<'a>>,
    strings: &'a [&'a str],
    /// The code without strings, comments and white space.
    bare: String,
}

impl Program<'_> {
    fn commands(&self, survey: &mut Survey) {
        for Call { strings, .. } in self.calls.iter().filter(|call| is_named(call.name, RUNS)) {
            let quoted = |word: &&str| format!("'{}' ", word.replace('\'', ""));
            match strings.first() {
                Some(line) if line.contains(' ') => survey.likely_script(&strings.join(" ")),
                Some(_) => survey.likely_script(&strings.iter().map(quoted).collect::<String>()),
                None => {}
            }
        }
    }

    fn files(&self, survey: &mut Survey) {
        let (has_scratch, is_at_home) =
            (self.uses("mkdtemp mkdtempSync"), self.uses("home expanduser homedir"));
        let is_recursive = self.mentions("recursive=T");
        // What a loop over files may come upon, and whether something is deleted or written that has no name here.
        let (mut listed, mut deletes, mut writes) = (Vec::new(), false, false);
        for Call { name, receiver, subject, strings } in &self.calls {
            let is_mode =
                |mode: &&str| mode.len() <= 3 && mode.contains(['w', 'a', '>']) && Some(*mode) != *subject;
            let is = |names| is_named(name, names);
            listed.extend(subject.filter(|_| is("glob rglob")).map(str::to_owned));
            listed.extend(
                subject.or(*receiver).filter(|_| is(LISTS)).map(|folder| format!("{folder}/{UNKNOWN}")),
            );
            let (access, path) = if is(DELETES_TREE) || is(DELETES) && is_recursive {
                (Access::DeleteTree, *subject)
            } else if is(DELETES) {
                (Access::Delete, subject.or(*receiver))
            } else if is("write_text write_bytes") {
                (Access::Write, *receiver)
            } else if is(WRITES) || is("open") && strings.iter().take(2).any(is_mode) {
                (Access::Write, *subject)
            } else {
                (Access::Read, subject.filter(|_| is(OPENS)))
            };
            match (access, path) {
                (_, Some(path)) if !path.contains("://") => survey.access(access, path),
                (Access::DeleteTree, None) if !has_scratch => survey.access(access, UNKNOWN),
                (Access::Delete, None) => deletes = true,
                (Access::Write, None) => writes = true,
                _ => {}
            }
        }
        if deletes {
            listed.extend(is_at_home.then(|| "~/*.*".to_owned()));
            let delete =
                |survey: &mut Survey| listed.iter().for_each(|path| survey.access(Access::Delete, path));
            survey.keeping(|kind| kind == Kind::Destructive, delete);
        }
        // `Path.home() / ".zshrc"`
        let dot_file = self.strings.iter().find(|text| text.starts_with('.') && !text.starts_with("./"));
        if let Some(name) = dot_file.filter(|_| writes && is_at_home) {
            survey.access(Access::Write, &format!("~/{name}"));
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
        let carries_data = self.mentions(&format!(",data= (data= body: method: {STRING},open("))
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
        let opens_socket = self.mentions("socket net. paramiko");
        for Call { name: call, strings, .. } in &self.calls {
            if is_named(call, "SMTP SMTP_SSL FTP create_connection HTTPSConnection mail")
                || opens_socket && is_named(call, "connect")
            {
                strings.iter().take(1).for_each(|host| survey.send(host));
            }
        }
    }

    /// What it does to a database, or through a cloud's library.
    fn data(&self, survey: &mut Survey) {
        let opened = self.calls.iter().filter(|call| is_named(call.name, "connect create_engine Database"));
        let places: Vec<String> =
            opened.filter_map(|call| Some((*call.strings.first()?).to_owned())).collect();
        let is_scratch = |place: &String| {
            place.contains(":memory:") || place == "sqlite://" || survey.places.is_scratch(place)
        };
        let is_in_scratch = self.uses(MAKES_SCRATCH)
            && (self.mentions("sqlite") || places.iter().any(|place| place.starts_with("sqlite")));
        if !is_in_scratch && (places.is_empty() || !places.iter().all(is_scratch)) {
            let aim = Aim::of(survey, &places, databases::are_for_tests(&places));
            let run =
                self.calls.iter().filter(|call| is_named(call.name, "execute executescript exec query"));
            let texts = run.filter_map(|call| call.strings.first().copied()).chain([self.bare.as_str()]);
            texts.for_each(|text| databases::statements(survey, text, aim));
        }
        let is_mock = self.mentions("mock_aws")
            || self.mentions("endpoint_url") && self.strings.iter().any(|text| network::is_here(text));
        if self.mentions("boto3 google.cloud azure. kubernetes") && !is_mock {
            for method in self.calls.iter().filter_map(|call| call.name.rsplit('.').next()) {
                if method.starts_with("delete") || method.starts_with("terminate") {
                    survey.add(Kind::Destructive, method);
                } else if method.starts_with("upload_") || method == "put_object" {
                    survey.add(Kind::Egress, method);
                }
            }
        }
    }

    fn prints_secret(&self) -> bool {
        let prints_by_name = |Call { name: call, strings, .. }: &Call<'_>| {
            is_named(call, "print console.log")
                && matches!(strings.as_slice(), [name] if !name.contains(' ') && names_secret(name))
        };
        let variables =
            self.bare.split("log(process.env.").skip(1).filter_map(|rest| rest.split([')', ',']).next());
        // `print(settings.SECRET_KEY)`
        let printed = ["log(", "print("].into_iter().flat_map(|call| self.bare.split(call).skip(1));
        let members = printed.filter_map(|rest| rest.split([')', ',']).next()?.rsplit_once('.'));
        let mut constants = members.filter(|(object, name)| {
            !object.contains(['(', '!'])
                && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        });
        self.mentions(WHOLE_ENVIRONMENT) && !self.uses(RUNS)
            || self.reads_environment() && !self.mentions("bool(") && self.calls.iter().any(prints_by_name)
            || self.uses("get_password get_secret_value")
            || variables.filter(|name| !name.contains('?')).any(names_secret)
            || constants.any(|(_, name)| names_secret(name))
    }

    fn reads_environment(&self) -> bool {
        self.mentions("environ process.env ENV getenv")
    }

    fn uses(&self, names: &str) -> bool {
        self.calls.iter().any(|call| is_named(call.name, names))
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
