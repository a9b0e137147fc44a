//! Programs that run another command: `sudo rm`, `xargs rm`, `sh -c 'rm'`, `find -exec rm`.

use toolbooth_detect::words::is_one_of;

use super::word::Word;

pub(super) const SHELLS: &str = "sh bash dash zsh ksh ash mksh fish csh tcsh";
pub(super) const SYSTEM_FOLDERS: [&str; 6] =
    ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

/// What a wrapper runs.
pub(super) enum Inner {
    Command(Vec<Word>),
    Script(String),
}

/// Each wrapper with its short options that take a value, its long ones that do, and the number of operands
/// before the command.
const WRAPPERS: &[(&str, &str, &str, usize)] = &[
    ("builtin", "", "", 0),
    ("busybox", "", "", 0),
    ("chroot", "", "groups userspec", 1),
    ("command", "", "", 0),
    ("doas", "Cu", "", 0),
    ("env", "aCu", "argv0 chdir unset", 0),
    ("exec", "a", "", 0),
    ("flock", "Ew", "conflict-exit-code timeout", 1),
    ("ionice", "cn", "class classdata", 0),
    ("nice", "n", "adjustment", 0),
    ("nohup", "", "", 0),
    ("setsid", "", "", 0),
    ("stdbuf", "eio", "error input output", 0),
    ("strace", "eoOpsS", "output", 0),
    (
        "sudo",
        "CDghpRrTtUu",
        "chdir chroot close-from command-timeout group host other-user prompt role type user",
        0,
    ),
    ("taskset", "", "", 1),
    ("time", "fo", "format output", 0),
    ("timeout", "ks", "kill-after signal", 1),
    ("watch", "nq", "equexit interval", 0),
    ("xargs", "adEILnPs", "arg-file delimiter max-args max-chars max-procs process-slot-var", 0),
];

pub(super) fn inner(program: &str, args: &[Word]) -> Result<Vec<Inner>, String> {
    match program {
        "eval" => script(args),
        "trap" => {
            script(args.iter().find(|arg| !arg.text.starts_with('-')).map_or(&[], std::slice::from_ref))
        }
        _ if is_one_of(program, SHELLS) || matches!(program, "su" | "script") => {
            let takes_script = args.iter().any(|arg| has_flag(arg, 'c') || arg.text == "--command");
            let from_flag =
                args.iter().position(|arg| has_flag(arg, 'c') || arg.text == "--command").unwrap_or(0);
            match operands(args.get(from_flag..).unwrap_or_default(), "oO", "rcfile init-file").first() {
                Some(first) if takes_script => script(std::slice::from_ref(first)),
                _ if matches!(program, "su" | "script") || script_file(args).is_some() => Ok(Vec::new()),
                _ if args.iter().any(|arg| arg.text == "--version") => Ok(Vec::new()),
                _ => Err(format!("`{program}` would read its commands from its input")),
            }
        }
        "find" => {
            let actions =
                args.split(|arg| matches!(&*arg.text, "-exec" | "-execdir" | "-ok" | "-okdir")).skip(1);
            let command = |action: &[Word]| {
                action.iter().take_while(|arg| !matches!(&*arg.text, ";" | "+")).cloned().collect()
            };
            Ok(actions.map(|action| Inner::Command(filled_in(command(action), "{}"))).collect())
        }
        "command" if args.first().is_some_and(|arg| has_flag(arg, 'v') || has_flag(arg, 'V')) => {
            Ok(Vec::new())
        }
        _ => {
            let Some(&(_, short, long, skipped)) = WRAPPERS.iter().find(|(name, ..)| *name == program) else {
                return Ok(Vec::new());
            };
            let command = operands(args, short, long);
            let options = args.get(..args.len() - command.len()).unwrap_or_default();
            let command = command.get(skipped..).unwrap_or_default();
            match (program, command.split_first()) {
                ("env", _) if options.iter().any(|arg| has_flag(arg, 'S') || arg.text.starts_with("--s")) => {
                    Err("`env` would split a string into a command".into())
                }
                ("watch", _) => script(command),
                ("flock", Some((flag, rest))) if matches!(&*flag.text, "-c" | "--command") => script(rest),
                ("xargs", _) => {
                    let mut after_flag = options.iter().skip_while(|arg| !arg.text.starts_with("-I"));
                    let joined = after_flag
                        .next()
                        .and_then(|flag| flag.text.get(2..))
                        .filter(|marker| !marker.is_empty());
                    let marker = joined.or_else(|| after_flag.next().map(|marker| &*marker.text));
                    let mut words = command.to_vec();
                    // Its input is appended to the command, and so may name what a further wrapper runs.
                    words.extend((marker.is_none() && !words.is_empty()).then(|| Word::plain("{}")));
                    Ok(vec![Inner::Command(filled_in(words, marker.unwrap_or("{}")))])
                }
                _ => Ok(vec![Inner::Command(command.to_vec())]),
            }
        }
    }
}

/// The file that a shell with these arguments takes its commands from, unless that is its input.
pub(super) fn script_file(args: &[Word]) -> Option<&Word> {
    let rest = operands(args, "oO", "rcfile init-file");
    let options = args.get(..args.len() - rest.len())?;
    let is_input = |file: &Word| file.text.starts_with("/dev/") || file.text.starts_with("/proc/");
    rest.first().filter(|file| !is_input(file) && !options.iter().any(|arg| has_flag(arg, 's')))
}

/// What follows the options and any `NAME=value` settings.
pub(super) fn operands<'a>(args: &'a [Word], short_with_value: &str, long_with_value: &str) -> &'a [Word] {
    let mut at = 0;
    while let Some(Word { text, .. }) = args.get(at) {
        let takes_next = match (text.strip_prefix("--"), text.strip_prefix('-')) {
            // Long options may be shortened.
            (Some(long), _) => {
                !long.is_empty() && long_with_value.split(' ').any(|name| name.starts_with(long))
            }
            (None, Some(flags)) => {
                flags.find(|flag| short_with_value.contains(flag)).is_some_and(|at| at + 1 == flags.len())
            }
            (None, None) if is_setting(text) => false,
            (None, None) => break,
        };
        at += 1 + usize::from(takes_next);
    }
    args.get(at..).unwrap_or_default()
}

fn is_setting(text: &str) -> bool {
    text.split_once('=')
        .is_some_and(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
}

fn has_flag(arg: &Word, flag: char) -> bool {
    arg.text.starts_with('-') && !arg.text.starts_with("--") && arg.text.contains(flag)
}

fn filled_in(words: Vec<Word>, marker: &str) -> Vec<Word> {
    words.into_iter().map(|word| word.filled_in(marker)).collect()
}

fn script(words: &[Word]) -> Result<Vec<Inner>, String> {
    if words.iter().any(|word| word.is_dynamic) {
        return Err("it runs a script that is known only when it runs".into());
    }
    Ok(vec![Inner::Script(words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" "))])
}
