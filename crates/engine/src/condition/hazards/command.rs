//! One command of a shell line, and whatever it runs in turn.

use toolbooth_detect::words::is_one_of;

use super::super::word::Word;
use super::super::wrappers::{self, Inner, SHELLS};
use super::args::Args;
use super::expand::Outputs;
use super::places;
use super::{
    FOREIGN, Kind, STAND_INS, Survey, UNKNOWN, base_name, code, databases, programs, prompts, verbs,
};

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
#[derive(Clone, Copy, Default)]
pub(super) struct Command<'a> {
    /// In lower case, without its folder.
    pub(super) name: &'a str,
    pub(super) args: &'a [String],
    /// What it is fed; nothing if it is fed nothing.
    pub(super) input: &'a [String],
    pub(super) follows_success: bool,
    /// Whether the program is likely the project's own: a function, a Python module, or at a relative path.
    pub(super) is_own: bool,
}

impl Survey {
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
        if program.contains("://") {
            self.add(Kind::Opaque, program);
        } else if program.contains('/') {
            self.run_file(program, args);
        }
        self.started.extend((!from.is_own).then(|| program.clone()));
        let is_own = from.is_own || program.contains('/') && !program.starts_with(['/', '~']);
        self.deeper(|survey| survey.command(Command { name, args, is_own, ..from }))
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
                if folder == "-" {
                    self.cwd = self.places.start.clone()
                } else {
                    self.enter(folder)
                }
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
                    self.assign(
                        name,
                        if input.is_empty() { vec![UNKNOWN.to_owned()] } else { input.to_vec() },
                    );
                }
                return Vec::new();
            }
            "shift" => {
                let count = args.first().and_then(|count| count.parse().ok()).unwrap_or(1);
                self.parameters.drain(..self.parameters.len().min(count));
            }
            "set" if args.iter().any(|arg| arg == "--") => self.parameters.clear(),
            "git" => self.git(command),
            "toolbooth" => programs::toolbooth(self, args),
            _ if is_one_of(name, INERT) || self.file_program(command) || self.network_program(command) => {}
            _ => {
                code::judge(self, command);
                databases::judge(self, command);
                prompts::judge(self, command);
                verbs::judge(self, command);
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
            let is_own = command.is_own || code::family(name) == Some("python");
            return Some(self.run(args.get(args.len() - launched..)?, Command { is_own, ..command }));
        }
        if name == "cmd" {
            let line = args.iter().skip_while(|arg| arg.len() <= 3 && arg.starts_with('/'));
            return Some(self.deeper(|survey| survey.script(&line.cloned().collect::<Vec<_>>().join(" "))));
        }
        let is_source = matches!(name, "source" | ".");
        let inner = match wrappers::inner(if is_source { "sh" } else { name }, &words) {
            Ok(inner) => inner,
            Err(_) if !input.is_empty() && name != "env" => vec![Inner::Script(input.join("\n"))],
            Err(cause) => {
                self.add(Kind::Opaque, &cause);
                return Some(Vec::new());
            }
        };
        // Only a shell has parameters of its own.
        let mut parameters = None;
        if is_source || is_one_of(name, SHELLS) {
            let mut given = args.iter().skip_while(|arg| arg.starts_with('-')).skip(1).cloned();
            if let Some(file) = wrappers::script_file(&words).filter(|_| inner.is_empty()) {
                self.run_file(&file.text, &given.collect::<Vec<_>>());
                return None;
            }
            self.assign("0", given.next().into_iter().collect());
            // `find` and `xargs` may put any of their files in either place.
            let rest: Vec<String> = given.collect();
            parameters = Some(if rest.is_empty() { Vec::new() } else { vec![rest; 2] });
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
                Inner::Script(text) => match parameters.take() {
                    Some(given) => self.with_parameters(given, |survey| survey.script(&text)),
                    None => self.script(&text),
                },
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
    fn run_file(&mut self, path: &str, args: &[String]) {
        if let Some(text) = self.written.remove(&self.resolve(path)) {
            let wanted = |kind| kind != Kind::Opaque || text.contains(FOREIGN);
            let parameters = args.iter().map(|arg| vec![arg.clone()]).collect();
            self.with_parameters(parameters, |survey| {
                survey.deeper(|survey| survey.keeping(wanted, |survey| survey.line(&text)))
            });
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
