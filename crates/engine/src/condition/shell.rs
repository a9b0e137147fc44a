//! Every command that a shell line would run, however it is nested or wrapped.

use super::syntax::{self, Step};
use super::word::Word;
use super::wrappers::{self, Inner};

/// One command.
#[derive(Default)]
pub(super) struct Invocation {
    /// Absent for a redirection that stands alone.
    pub(super) name: Option<String>,
    /// Without their quotes. Variables and substitutions stay as written.
    pub(super) args: Vec<String>,
    /// The files that its output is redirected to.
    pub(super) writes: Vec<String>,
}

pub(super) fn commands(text: &str) -> Result<Vec<Invocation>, String> {
    let mut found = Vec::new();
    script(text, 0, &mut found).map(|()| found)
}

fn script(text: &str, depth: usize, found: &mut Vec<Invocation>) -> Result<(), String> {
    syntax::parse(text, depth)?.iter().try_for_each(|step| match step {
        Step::Run(simple) => run(&simple.words, texts(&simple.writes), depth + 1, found),
        Step::Enter | Step::Leave | Step::Define { .. } => Ok(()),
    })
}

/// Lists a command, and whatever it would run in turn.
fn run(words: &[Word], writes: Vec<String>, depth: usize, found: &mut Vec<Invocation>) -> Result<(), String> {
    syntax::check_nesting(std::iter::repeat_n(1, depth))?;
    let Some((program, args)) = words.split_first() else {
        found.extend((!writes.is_empty()).then_some(Invocation { writes, ..Invocation::default() }));
        return Ok(());
    };
    if program.is_dynamic {
        return Err(format!("the name of the command `{}` is known only when it runs", program.text));
    }
    let (folder, name) = program.text.rsplit_once('/').map_or((None, &*program.text), |(f, n)| (Some(f), n));
    // A program outside the system's folders is listed under both names: `./ls` must not pass for `ls`,
    // nor `/opt/rm` get past a rule on `rm`.
    let is_elsewhere = folder.is_some_and(|folder| !wrappers::SYSTEM_FOLDERS.contains(&folder));
    for name in is_elsewhere.then_some(&*program.text).into_iter().chain([name]) {
        found.push(Invocation { name: Some(name.to_owned()), args: texts(args), writes: writes.clone() });
    }
    wrappers::inner(name, args)?.into_iter().try_for_each(|inner| match inner {
        Inner::Command(words) => run(&words, Vec::new(), depth + 1, found),
        Inner::Script(text) => script(&text, depth, found),
    })
}

fn texts(words: &[Word]) -> Vec<String> {
    words.iter().map(|word| word.text.clone()).collect()
}
