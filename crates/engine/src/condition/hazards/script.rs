//! Following a script from step to step: its pipes, redirections, variables and functions.

use std::ops::Range;

use toolbooth_detect::words::is_one_of;

use super::super::syntax::{self, Simple, Step};
use super::super::word::{Part, Word};
use super::command::Command;
use super::expand::{self, Outputs};
use super::places::{self, Access};
use super::{FOREIGN, Kind, SECRET, Survey, base_name};

struct Script<'a> {
    steps: &'a [Step],
    functions: Vec<Function<'a>>,
}

struct Function<'a> {
    name: &'a str,
    body: Range<usize>,
    /// The folder in which it was defined.
    cwd: String,
    is_called: bool,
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
        self.shifts |= programs(&steps).any(|words| words.first().is_some_and(|word| word.text == "shift"));
        let mut script = Script { steps: &steps, functions: Vec::new() };
        let mut printed = self.follow(&mut script, 0..steps.len());
        // A function may also be run by `trap`, `eval` or a later line, with any arguments.
        let mut at = 0;
        while let Some(function) = script.functions.get(at).filter(|_| self.budget > 0) {
            at += 1;
            if !function.is_called || self.started.contains(function.name) {
                let (body, cwd) =
                    (function.body.clone(), std::mem::replace(&mut self.cwd, function.cwd.clone()));
                printed.extend(self.with_parameters(Vec::new(), |survey| survey.follow(&mut script, body)));
                self.cwd = cwd;
            }
        }
        printed
    }

    /// Reads text that is probably a shell line, and in another shell than the agent's.
    pub(super) fn likely_script(&mut self, text: &str) {
        self.deeper(|survey| {
            survey.keeping(|kind| kind != Kind::Opaque || text.contains('|'), |survey| survey.line(text))
        });
    }

    pub(super) fn set(&mut self, name: &str, values: Vec<String>) {
        if name.ends_with("EDITOR") || name.ends_with("PAGER") || name.ends_with("_COMMAND") {
            values.iter().for_each(|value| self.likely_script(value));
        }
        // Another agent that is started so finds no hooks.
        if is_one_of(name, "CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME") {
            self.add(Kind::Tampering, name);
        }
        self.assign(name, values);
    }

    /// Returns what these steps print.
    fn follow<'a>(&mut self, script: &mut Script<'a>, range: Range<usize>) -> Vec<String> {
        // Both have an item for each step so far: what it printed, and how many hazards were found before it.
        let (mut outputs, mut counts) = (Outputs::new(), Vec::new());
        let (mut at, mut folders) = (range.start, Vec::new());
        let mut cost = at;
        while let Some(step) = script.steps.get(at).filter(|_| at < range.end && self.spend(cost)) {
            outputs.resize(at, Vec::new());
            counts.resize(at + 1, self.found.len());
            at += 1;
            let mut printed = Vec::new();
            match step {
                Step::Enter => folders.push(self.cwd.clone()),
                Step::Leave => (self.cwd, self.is_cwd_certain) = (folders.pop().unwrap_or_default(), false),
                Step::Define { name, length } => {
                    let (body, cwd) = (at..at + length, self.cwd.clone());
                    script.functions.push(Function { name, body, cwd, is_called: false });
                    at += length;
                }
                Step::Run(simple) => {
                    self.is_cwd_certain &= simple.follows_success;
                    self.excuse_loading(script, simple, &counts, &mut outputs);
                    printed = self.simple(script, simple, &mut outputs);
                }
            }
            cost = self.cwd.len() + script.functions.len() + printed.iter().map(String::len).sum::<usize>();
            outputs.push(printed);
        }
        outputs.concat()
    }

    /// `export $(grep -v '^#' .env | xargs)` shows no more than `source .env` does.
    fn excuse_loading(
        &mut self,
        script: &Script<'_>,
        simple: &Simple,
        counts: &[usize],
        outputs: &mut Outputs,
    ) {
        let [program, loaded, ..] = simple.words.as_slice() else { return };
        let ("export" | "env", [Part::Output { steps, .. }]) = (&*program.text, loaded.parts.as_slice())
        else {
            return;
        };
        let text = loaded.text.replace("2>/dev/null", "");
        if text.contains('>')
            || text.contains("/dev/")
            || !programs(script.steps.get(steps.clone()).unwrap_or_default()).all(only_filters)
        {
            return;
        }
        let since = counts.get(steps.start).map_or(usize::MAX, |count| *count).min(self.found.len());
        let is_loaded = |(kind, path): &mut (Kind, String)| {
            *kind == Kind::Credentials && base_name(path).starts_with(".env")
        };
        if self.found.extract_if(since.., is_loaded).count() > 0 {
            expand::take(outputs, steps.clone());
            outputs.get_mut(steps.start).into_iter().for_each(|printed| printed.push("loaded=1".into()));
        }
    }

    fn simple(&mut self, script: &mut Script<'_>, simple: &Simple, outputs: &mut Outputs) -> Vec<String> {
        let input = self.input(simple, outputs);
        let (program, rest) = simple.words.split_first().unzip();
        let programs = program.map(|word| self.alternatives(word, outputs)).unwrap_or_default();
        // `export A=$B` keeps its value whole.
        let declares =
            program.is_some_and(|word| is_one_of(&word.text, "export local declare readonly typeset"));
        let expand = if declares { Self::values } else { Self::fields };
        let parameters: Vec<Vec<String>> =
            rest.into_iter().flatten().map(|word| expand(self, word, outputs)).collect();
        let args = parameters.concat();
        let from = Command { input: &input, follows_success: simple.follows_success, ..Command::default() };
        let mut printed = Vec::new();
        for program in programs {
            if self.spend(args.iter().map(String::len).sum()) {
                // Whether a function's definition was reached is not known, so a program of its name counts too.
                let called = self.call_function(script, &program, &parameters);
                let from = Command { is_own: called.is_some(), ..from };
                printed.extend(called.into_iter().flatten());
                printed.extend(self.run(&[expand::split(&program), args.clone()].concat(), from));
            }
        }
        // `RAILS_ENV=test rspec` chooses the environment for that command alone.
        if program.is_some() && !declares {
            let given = args.iter().filter_map(|arg| Some(arg.split_once('=')?.0));
            let names = simple.assignments.iter().map(|(name, _)| name.as_str()).chain(given);
            for name in names.filter(|name| name.ends_with("_ENV")) {
                self.variables.get_mut(name).into_iter().for_each(|all| all.retain(|value| value != "test"));
            }
        }
        for path in simple.writes.iter().flat_map(|word| self.values(word, outputs)).collect::<Vec<_>>() {
            let text = printed.join("\n");
            // `for f in *.py; do : > "$f"; done`
            let empties = text.trim().is_empty() && places::has_wildcard(&path);
            self.redirect(if empties { Access::Delete } else { Access::Write }, &path);
            self.remember(&path, &text);
        }
        if simple.is_relay { input } else { printed }
    }

    /// Makes the command's assignments, and returns what it is fed.
    fn input(&mut self, simple: &Simple, outputs: &mut Outputs) -> Vec<String> {
        let mut input = Vec::new();
        if !simple.feeders.is_empty() {
            input = expand::take(outputs, simple.feeders.clone());
        }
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
        input
    }

    /// Returns what it prints, if there is a function of this name.
    fn call_function(
        &mut self,
        script: &mut Script<'_>,
        name: &str,
        given: &[Vec<String>],
    ) -> Option<Vec<String>> {
        let function = script.functions.iter_mut().rfind(|function| function.name == name)?;
        function.is_called = true;
        let body = function.body.clone();
        Some(
            self.deeper(|survey| {
                survey.with_parameters(given.to_vec(), |survey| survey.follow(script, body))
            }),
        )
    }

    fn redirect(&mut self, access: Access, path: &str) {
        match path.strip_prefix("/dev/tcp/").or_else(|| path.strip_prefix("/dev/udp/")) {
            Some(address) => self.send(address),
            None => self.access(access, path),
        }
    }
}

/// The words of each command.
fn programs(steps: &[Step]) -> impl Iterator<Item = &[Word]> {
    steps.iter().filter_map(|step| if let Step::Run(simple) = step { Some(&*simple.words) } else { None })
}

/// Whether the command only hands on what it reads, or a part of that.
fn only_filters(words: &[Word]) -> bool {
    match words {
        [program, options @ ..] if program.text == "xargs" => options.iter().all(|word| word.text == "-0"),
        [program, ..] => is_one_of(&program.text, "cat grep egrep sed tr"),
        [] => true,
    }
}
