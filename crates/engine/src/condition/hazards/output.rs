//! What a command prints, as far as that matters to the command that gets it: a path, a script or a secret.

use toolbooth_detect::words::is_one_of;

use super::super::word::unescape;
use super::args::Args;
use super::command::Command;
use super::files::GREP_OPTIONS;
use super::{FOREIGN, SECRET, Survey, UNKNOWN, base_name, names_secret};

/// Their output, which is for `eval`, only sets up the shell.
const SHELL_SETUP: &str = "pyenv rbenv nodenv goenv fnm direnv mise asdf brew opam conda mamba micromamba ssh-agent \
    minikube dircolors zoxide starship luarocks poetry";
/// They print one harmless word.
const WORDS: &str =
    "uname date arch nproc hostname id seq wc uuidgen getconf sysctl pgrep pidof dpkg lsb_release";

impl Survey {
    /// Each item is one of the things that it may print.
    pub(super) fn output(&mut self, command: Command<'_>) -> Vec<String> {
        let Command { name, args, input, .. } = command;
        let parsed = Args::parse(args, "");
        let operands = parsed.operands.as_slice();
        let one = |text: &str| vec![text.to_owned()];
        let is_fed = |stand_in| input.iter().any(|text| text.contains(stand_in));
        let below = |folders: &[&str]| -> Vec<String> {
            let folders = if folders.is_empty() { &["."] } else { folders };
            let list = |folder: &&str| {
                if folder.contains('*') { (*folder).to_owned() } else { format!("{folder}/{UNKNOWN}") }
            };
            folders.iter().map(list).collect()
        };
        match (name, operands) {
            ("echo", _) => {
                let text = args
                    .iter()
                    .skip_while(|arg| is_one_of(arg, "-n -e -ne -en"))
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(" ");
                vec![if parsed.has("-e") { unescape(&text) } else { text }]
            }
            ("printf", [format, rest @ ..]) => {
                let mut values = rest.iter().copied();
                let filled = unescape(format)
                    .split("%s")
                    .flat_map(|text| [text, values.next().unwrap_or_default()])
                    .collect();
                std::iter::once(filled).chain(values.map(str::to_owned)).collect()
            }
            (":" | "true", _) => one(""),
            ("pwd", _) => one(&self.cwd),
            ("mktemp", _) => one("/tmp/mktemp"),
            ("which" | "command", [.., program]) => vec![format!("/usr/bin/{program}")],
            ("realpath" | "readlink", [.., path]) => vec![self.resolve(path)],
            ("dirname", [path]) => one(path.rsplit_once('/').map_or(".", |(folder, _)| folder)),
            ("basename", [path, ..]) => one(base_name(path)),
            ("find", _) => self.find(args),
            ("ls", _) => below(operands),
            ("git", ["rev-parse", ..]) if parsed.has("--show-toplevel") => {
                self.places.workspace.iter().take(1).cloned().collect()
            }
            ("git", ["rev-parse" | "branch" | "describe" | "merge-base" | "symbolic-ref", ..]) => one("word"),
            ("git", ["ls-files" | "diff" | "grep" | "status", ..]) | ("fd", _) => below(&[]),
            ("env" | "set" | "export" | "printenv", []) if name != "set" || args.is_empty() => one(SECRET),
            ("env", settings) if settings.iter().all(|setting| setting.contains('=')) => one(SECRET),
            ("declare" | "typeset", []) if !parsed.has("-f -F") => one(SECRET),
            ("printenv", names) if names.iter().any(|name| names_secret(name)) => one(SECRET),
            ("grep" | "egrep" | "rg", _) => {
                let search = Args::parse(args, GREP_OPTIONS);
                let patterns =
                    [search.values("-e --regexp"), search.operands.iter().take(1).copied().collect()]
                        .concat();
                let finds_secret = |pattern: &&str| {
                    pattern.len() < 3
                        || pattern.split('|').any(names_secret)
                        || ["aws", "api", "auth"].iter().any(|word| pattern.to_lowercase().contains(word))
                };
                match search.files("-e -f --regexp --file") {
                    _ if search.has("-c -q --count --quiet") => one("0"),
                    [] if is_fed(SECRET) && !search.has("-v") && !patterns.iter().any(finds_secret) => {
                        one(UNKNOWN)
                    }
                    [] if !input.is_empty() => input.to_vec(),
                    files => below(files),
                }
            }
            ("cut", _) if is_fed(SECRET) && Args::parse(args, "-d -f").values("-f") == ["1"] => one(UNKNOWN),
            ("cat", [file]) if file.to_lowercase().ends_with("version") => one("word"),
            ("history", _) => one(SECRET),
            ("ps", [flags, ..])
                if flags.contains('e') && args.first().is_some_and(|first| first == flags) =>
            {
                one(SECRET)
            }
            ("cat", [_, ..]) if operands != ["-"] => operands.iter().map(|path| self.content(path)).collect(),
            ("cat" | "tee" | "sort" | "uniq" | "head" | "tail" | "xargs", _) if !input.is_empty() => {
                input.to_vec()
            }
            _ if is_one_of(name, WORDS) => one("word"),
            _ if is_one_of(name, SHELL_SETUP) || args.iter().any(|arg| arg.starts_with("completion")) => {
                one("true")
            }
            _ if is_fed(SECRET) && !parsed.has("--password-stdin --with-token") => one(SECRET),
            _ if is_fed(FOREIGN)
                || is_one_of(name, "curl wget base64 base32 xxd openssl rev gunzip zcat nc") =>
            {
                one(FOREIGN)
            }
            _ => one(UNKNOWN),
        }
    }
}
