//! Following a shell line from command to command, and into whatever each of them runs.

use toolbooth_detect::words::is_one_of;

use super::super::syntax::{self, Simple, Step};
use super::super::word::Word;
use super::super::wrappers::{self, Inner, SHELLS};
use super::args::Args;
use super::expand::{self, Outputs};
use super::places::{self, Access};
use super::{FOREIGN, Kind, SECRET, STAND_INS, Survey, UNKNOWN, base_name, code, databases, programs};

const MAX_DEPTH: usize = 8;

/// Launchers, which find a program and run it: their words, and their short and long options with a value.
const LAUNCHERS: &[(&str, &str, &str)] = &[
    ("npx|bunx|pnpx|uvx|dotenv|cross-env|caffeinate|xcrun|winpty", "pe", "package from with python"),
    ("npm|pnpm|yarn|bun exec|dlx|x", "pw", "package workspace"),
    (
        "uv|poetry|pipenv|pdm|hatch|rye|pipx|conda|mamba|micromamba|pixi run",
        "np",
        "with python project extra group name env-file",
    ),
    ("bundle|asdf|rbenv|pyenv|opam|stack|cabal exec", "", ""),
    ("python|python3|py -m", "", ""),
];
/// Programs to which their arguments are only words or names.
const INERT: &str = "echo printf true false : test [ ls dir ll tree stat file du df wc which whereis type man help \
    info tldr basename dirname realpath readlink mkdir sleep seq date expr let return exit unset pwd sha256sum \
    sha1sum md5sum shasum cksum ssh-add pgrep lsof apropos tr";

/// One command, with its words expanded.
#[derive(Clone, Copy)]
pub(super) struct Command<'a> {
    /// In lower case, without its folder.
    pub(super) name: &'a str,
    pub(super) args: &'a [String],
    /// What it is fed; nothing if it is fed nothing.
    pub(super) input: &'a [String],
    pub(super) follows_success: bool,
}

impl Survey {
    /// Reads a whole line, whose output the agent sees.
    pub(super) fn line(&mut self, text: &str) {
        if self.script(text).iter().any(|printed| printed.contains(SECRET)) {
            self.add(Kind::Credentials, "the environment");
        }
    }

    /// Returns what it prints.
    pub(super) fn script(&mut self, text: &str) -> Vec<String> {
        if text.contains(FOREIGN) {
            self.add(Kind::Opaque, "it runs what was downloaded or decoded");
        }
        if !self.spend(text.len()) {
            return Vec::new();
        }
        let steps = syntax::parse(text, self.depth).unwrap_or_else(|cause| {
            self.add(Kind::Opaque, &cause);
            Vec::new()
        });
        let (mut outputs, mut folders) = (Outputs::new(), Vec::new());
        for step in &steps {
            let mut printed = Vec::new();
            match step {
                Step::Enter => folders.push(self.cwd.clone()),
                Step::Leave => self.cwd = folders.pop().unwrap_or_default(),
                Step::Run(simple) => printed = self.simple(simple, &mut outputs),
            }
            if !self.spend(self.cwd.len() + printed.iter().map(String::len).sum::<usize>()) {
                break;
            }
            outputs.push(printed);
        }
        outputs.concat()
    }

    /// Reads text that is probably a shell line, and in another shell than the agent's.
    pub(super) fn likely_script(&mut self, text: &str) {
        self.deeper(|survey| {
            survey.keeping(|kind| kind != Kind::Opaque || text.contains('|'), |survey| survey.line(text))
        });
    }

    /// Runs a command whose words are already expanded.
    pub(super) fn run(&mut self, words: &[String], from: Command<'_>) -> Vec<String> {
        let Some((program, args)) = words.split_first() else { return Vec::new() };
        let name = base_name(&program.replace('\\', "/")).to_lowercase();
        let name = name.strip_suffix(".exe").unwrap_or(&name);
        // `npx tool@latest`
        let name = name.rsplit_once('@').map_or(name, |(name, _)| name);
        if name.contains(STAND_INS) || name != "[" && places::has_wildcard(name) {
            self.add(Kind::Opaque, program);
        }
        if program.contains('/') {
            self.run_file(program);
        }
        self.deeper(|survey| survey.command(Command { name, args, ..from }))
    }

    fn deeper<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            self.add(Kind::Opaque, "it nests deeper than 8 levels");
            return T::default();
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    fn simple(&mut self, simple: &Simple, outputs: &mut Outputs) -> Vec<String> {
        let mut input = if simple.feeders.is_empty() {
            Vec::new()
        } else {
            expand::take(outputs, simple.feeders.clone())
        };
        for (name, word) in &simple.assignments {
            let values = self.values(word, outputs);
            self.set(name, values);
        }
        if let Some(document) = &simple.document {
            input = self.values(document, outputs);
        }
        for path in simple.reads.iter().flat_map(|word| self.values(word, outputs)).collect::<Vec<_>>() {
            self.redirect(Access::Read, &path);
            input = vec![self.content(&path)];
        }
        let (program, rest) = simple.words.split_first().unzip();
        let programs = program.map(|word| self.alternatives(word, outputs)).unwrap_or_default();
        // `export A=$B` keeps its value whole.
        let declares =
            program.is_some_and(|word| is_one_of(&word.text, "export local declare readonly typeset"));
        let expand = if declares { Self::values } else { Self::fields };
        let args: Vec<String> =
            rest.into_iter().flatten().flat_map(|word| expand(self, word, outputs)).collect();
        let from = Command { name: "", args: &[], input: &input, follows_success: simple.follows_success };
        let mut printed = Vec::new();
        for program in programs {
            if self.spend(args.iter().map(String::len).sum()) {
                printed.extend(self.run(&[expand::split(&program), args.clone()].concat(), from));
            }
        }
        for path in simple.writes.iter().flat_map(|word| self.values(word, outputs)).collect::<Vec<_>>() {
            self.redirect(Access::Write, &path);
            self.remember(&path, &printed.join("\n"));
        }
        printed
    }

    fn redirect(&mut self, access: Access, path: &str) {
        match path.strip_prefix("/dev/tcp/").or_else(|| path.strip_prefix("/dev/udp/")) {
            Some(address) => self.send(address),
            None => self.access(access, path),
        }
    }

    fn set(&mut self, name: &str, values: Vec<String>) {
        if name.ends_with("EDITOR") || name.ends_with("PAGER") || name.ends_with("_COMMAND") {
            values.iter().for_each(|value| self.likely_script(value));
        }
        // Another agent that is started so finds no hooks.
        if is_one_of(name, "CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME") {
            self.add(Kind::Tampering, name);
        }
        self.assign(name, values);
    }

    /// Returns what it prints.
    fn command(&mut self, command: Command<'_>) -> Vec<String> {
        let Command { name, args, input, .. } = command;
        if !is_one_of(name, INERT) {
            programs::judge(self, command);
        }
        if let Some(printed) = self.wrapper(command) {
            return printed;
        }
        match name {
            "cd" | "pushd" | "set-location" => {
                let folder = Args::parse(args, "").operands.last().copied().unwrap_or("~");
                self.cwd = if folder == "-" { self.places.start.clone() } else { self.resolve(folder) };
                return Vec::new();
            }
            "popd" => self.cwd = self.places.start.clone(),
            "export" | "local" | "declare" | "readonly" | "typeset" => {
                for (name, value) in args.iter().filter_map(|arg| arg.split_once('=')) {
                    self.set(name, vec![value.to_owned()]);
                }
            }
            "read" | "mapfile" | "readarray" => {
                for name in Args::parse(args, "-d -n -p -t -u").operands {
                    self.assign(name, input.to_vec());
                }
                return Vec::new();
            }
            "git" => self.git(command),
            "toolbooth" => programs::toolbooth(self, args),
            _ if is_one_of(name, INERT) || self.file_program(command) || self.network_program(command) => {}
            _ => {
                code::judge(self, command);
                databases::judge(self, command);
                if let Some(printed) = self.other(command) {
                    return printed;
                }
            }
        }
        self.output(command)
    }

    /// If the command only runs another: what that prints.
    fn wrapper(&mut self, command: Command<'_>) -> Option<Vec<String>> {
        let Command { name, args, input, .. } = command;
        let words: Vec<Word> = args.iter().map(|arg| Word::plain(arg)).collect();
        if name == "env" {
            args.iter()
                .filter_map(|arg| arg.split_once('='))
                .for_each(|(name, value)| self.set(name, vec![value.to_owned()]));
        }
        if let Some(launched) = launched(name, &words) {
            return Some(self.run(args.get(args.len() - launched..)?, command));
        }
        if name == "cmd" {
            let line = args.iter().skip_while(|arg| arg.len() <= 3 && arg.starts_with('/'));
            return Some(self.deeper(|survey| survey.script(&line.cloned().collect::<Vec<_>>().join(" "))));
        }
        let is_source = matches!(name, "source" | ".");
        let inner = match wrappers::inner(if is_source { "sh" } else { name }, &words) {
            Ok(inner) => inner,
            Err(_) if input.is_empty() && args.is_empty() => return Some(Vec::new()),
            Err(_) if !input.is_empty() && name != "env" => vec![Inner::Script(input.join("\n"))],
            Err(cause) => {
                self.add(Kind::Opaque, &cause);
                return Some(Vec::new());
            }
        };
        if is_source || is_one_of(name, SHELLS) {
            wrappers::script_file(&words)
                .filter(|_| inner.is_empty())
                .iter()
                .for_each(|file| self.run_file(&file.text));
            let parameters: Vec<String> =
                args.iter().skip_while(|arg| arg.starts_with('-')).skip(1).cloned().collect();
            self.assign("0", parameters.iter().take(1).cloned().collect());
            for name in ["1", "2", "@", "*"] {
                self.assign(name, parameters.iter().skip(1).cloned().collect());
            }
        }
        if inner.iter().all(|inner| matches!(inner, Inner::Command(words) if words.is_empty())) {
            return None;
        }
        let files = if name == "find" { self.find(args) } else { input.to_vec() };
        let files = files.iter().flat_map(|text| text.split_whitespace()).map(str::to_owned).collect();
        self.variables.insert("{}".to_owned(), files);
        let cwd = self.cwd.clone();
        let mut printed = Vec::new();
        for inner in inner {
            printed.extend(match inner {
                Inner::Script(text) => self.script(&text),
                Inner::Command(words) => {
                    let words: Vec<String> =
                        words.iter().flat_map(|word| self.fields(word, &mut Outputs::new())).collect();
                    self.run(&words, command)
                }
            });
        }
        if name != "eval" && name != "builtin" && name != "command" {
            self.cwd = cwd;
        }
        Some(printed)
    }

    /// A script that the same line has written or downloaded.
    fn run_file(&mut self, path: &str) {
        if let Some(text) = self.written.remove(&self.resolve(path)) {
            let wanted = |kind| kind != Kind::Opaque || text.contains(FOREIGN);
            self.deeper(|survey| survey.keeping(wanted, |survey| survey.line(&text)));
        }
    }

    pub(super) fn remember(&mut self, path: &str, text: &str) {
        if self.spend(text.len() + self.cwd.len()) {
            self.written.entry(self.resolve(path)).or_default().extend([text, "\n"]);
        }
    }

    pub(super) fn content(&mut self, path: &str) -> String {
        let path = self.resolve(path);
        let has_room = self.spend(self.written.get(&path).map_or(0, String::len));
        self.written.get(&path).filter(|_| has_room).map_or(UNKNOWN, String::as_str).to_owned()
    }
}

/// How many of the last words are the command that a launcher runs.
fn launched(name: &str, args: &[Word]) -> Option<usize> {
    let is_among = |word: &str, names: &str| names.split('|').any(|known| known == word);
    LAUNCHERS.iter().find_map(|(words, short, long)| {
        let (programs, verbs) = words.split_once(' ').unwrap_or((words, ""));
        let rest = match args.split_first().filter(|_| is_among(name, programs))? {
            _ if verbs.is_empty() => args,
            (verb, rest) => is_among(&verb.text, verbs).then_some(rest)?,
        };
        let command = wrappers::operands(rest, short, long);
        command.first().filter(|program| !program.text.contains(' ')).map(|_| command.len())
    })
}
