//! The commands that are hazards by their words alone. `programs.txt` lists them.

use toolbooth_detect::words::is_one_of;
use wildmatch::WildMatch;

use super::args::Args;
use super::command::Command;
use super::places::Access;
use super::verbs::{self, Aim};
use super::{Kind, STAND_INS, Survey, databases};

const TABLE: &str = include_str!("programs.txt");

pub(super) const REHEARSALS: &str = "--help --dry-run --dry-run=client --dry-run=server --dryrun";

/// The commands of toolbooth that change nothing.
const READING: &str = "lint scan doctor demo schema completions help eval prompt replay suggest";
const OUTPUTS: &str = "--html --junit --save --save-suite";

pub(super) fn judge(survey: &mut Survey, Command { name, args, input, .. }: Command<'_>) {
    if args.iter().chain(input).any(|text| names_ticket(text)) && !is_one_of(name, "toolbooth grep rg") {
        survey.add(Kind::Tampering, "a ticket of the review queue");
    }
    // After another option it may be that option's value.
    let only_tells = args.iter().enumerate().any(|(index, arg)| {
        is_one_of(arg, REHEARSALS)
            && index
                .checked_sub(1)
                .and_then(|before| args.get(before))
                .is_none_or(|before| !before.starts_with('-'))
    });
    let mut kind = Kind::Opaque;
    for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
        let (programs, terms) = line.split_once(' ').unwrap_or((line, ""));
        if let Some(heading) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            kind = heading.parse().unwrap_or(Kind::Opaque);
        } else if programs.split('|').any(|program| is_like(program, name))
            && (terms.is_empty() || !only_tells)
            && terms.split_whitespace().all(|term| match term {
                "!@test" => !survey.is_in_test_environment(args),
                "!@testdb" => Aim::of(survey, args, databases::is_on_tests(name, args)) != Aim::Tests,
                "!@local" => !survey.is_local(name, args),
                _ => holds(term, args),
            })
            && !(kind == Kind::Release && (verbs::is_rehearsal(name, args) || survey.is_local(name, args)))
        {
            survey.add(kind, &subject(name, args));
        }
    }
}

/// A command as `hazards` lists it: the program, and its first two operands.
pub(super) fn subject(name: &str, args: &[String]) -> String {
    let words = args.iter().filter(|arg| !arg.starts_with('-')).take(2);
    words.fold(name.to_owned(), |all, word| all + " " + word)
}

pub(super) fn toolbooth(survey: &mut Survey, args: &[String]) {
    let args = Args::parse(args, &format!("--policy --store --keys --shadow {OUTPUTS}"));
    survey.each(Access::Write, &args.values(OUTPUTS));
    let only_reads = match args.operands.as_slice() {
        [] | ["approvals" | "sessions" | "audit" | "pins", "list" | "show" | "verify", ..] => true,
        ["check", ..] => args.has("--dry-run"),
        [command, ..] => is_one_of(command, READING),
    };
    if !only_reads && !args.has("--help") {
        survey.add(Kind::Tampering, "toolbooth");
    }
}

/// Whether the text holds an `approval_id`, which an agent has no use for but to answer it.
pub(super) fn names_ticket(text: &str) -> bool {
    text.split("ap_").skip(1).any(|rest| rest.bytes().take_while(u8::is_ascii_hexdigit).count() == 16)
}

fn holds(term: &str, args: &[String]) -> bool {
    if let Some(term) = term.strip_prefix('!') {
        return !holds(term, args);
    } else if let Some(term) = term.strip_prefix('^') {
        // What follows an option may be its value, and then the first operand is still to come.
        let is_option = |arg: &String| arg.starts_with(['-', '+']);
        let is_certain = |pair: &[String]| !pair.iter().any(is_option);
        let last = if args.first().is_some_and(is_option) {
            args.windows(2).position(is_certain).map_or(args.len(), |at| at + 2)
        } else {
            1
        };
        let candidates: Vec<String> = args.iter().take(last).filter(|arg| !is_option(arg)).cloned().collect();
        return holds(term, &candidates);
    }
    let is_in_cluster = |word: &str, arg: &str| {
        let letters = arg
            .strip_prefix('-')
            .filter(|letters| letters.len() <= 4 && letters.bytes().all(|byte| byte.is_ascii_alphabetic()));
        word.len() == 2
            && word.strip_prefix('-').zip(letters).is_some_and(|(letter, letters)| letters.contains(letter))
    };
    let is_given = |word: &str, arg: &str| {
        is_like(word, arg)
            || word == "$" && arg.contains(STAND_INS)
            || is_in_cluster(word, arg)
            || word.starts_with('-') && arg.split('=').next() == Some(word)
    };
    term.split('|').any(|word| args.iter().any(|arg| is_given(word, arg)))
}

fn is_like(pattern: &str, word: &str) -> bool {
    pattern == word
        || pattern == "*"
        || pattern.contains('*')
            && (pattern.contains('?') || !word.contains(' '))
            && WildMatch::new(pattern).matches(word)
}

#[cfg(test)]
mod tests {
    use super::super::KINDS;
    use super::*;

    #[test]
    fn every_heading_and_member_is_a_kind() {
        let headings = TABLE.lines().filter_map(|line| line.strip_prefix('[')?.strip_suffix(']'));
        assert!(headings.chain(KINDS.split(' ')).all(|name| name.parse::<Kind>().is_ok()));
    }
}
