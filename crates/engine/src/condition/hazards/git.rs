//! git: what rewrites a remote, throws work away, or sends the repository somewhere new.

use toolbooth_detect::words::is_one_of;

use super::args::Args;
use super::command::Command;
use super::places::Access;
use super::{Kind, Survey, UNKNOWN};

const WITH_VALUE: &str =
    "-m --message -F --file -x --exec -o --push-option -S -G --grep --author -e --source";
/// Settings whose value git runs.
const RUN_SETTINGS: &str = "sshcommand pager editor fsmonitor helper external askpass hookspath cmd command";

impl Survey {
    pub(super) fn git(&mut self, command: Command<'_>) {
        let (cwd, was_certain) = (self.cwd.clone(), self.is_cwd_certain);
        let mut words = command.args.iter();
        while let Some(word) = words.next() {
            match word.as_str() {
                "-C" => self.enter(words.next().map_or(".", String::as_str)),
                "-c" => {
                    let (key, value) =
                        words.next().and_then(|setting| setting.split_once('=')).unwrap_or_default();
                    self.git_setting(key, value);
                }
                "--git-dir" | "--work-tree" | "--namespace" => drop(words.next()),
                _ if word.starts_with('-') => {}
                verb => {
                    let is_redirected = |name: &str| {
                        ["--git-dir", "--work-tree", "GIT_DIR", "GIT_WORK_TREE"]
                            .iter()
                            .any(|it| name.starts_with(it))
                    };
                    self.is_cwd_certain &=
                        !command.args.iter().chain(self.variables.keys()).any(|name| is_redirected(name));
                    self.git_verb(verb, Command { args: words.as_slice(), ..command });
                    break;
                }
            }
        }
        (self.cwd, self.is_cwd_certain) = (cwd, was_certain);
    }

    fn git_verb(&mut self, verb: &str, command: Command<'_>) {
        let args = Args::parse(
            command.args,
            if is_one_of(verb, "clean restore branch") { "--source" } else { WITH_VALUE },
        );
        let operands = args.operands.as_slice();
        let is_forced = args.has("-f --force");
        // Before `--`, what is known only when it runs is most likely a commit.
        let takes_paths = verb == "restore" || command.args.iter().any(|arg| arg == "--");
        let is_broad = |path: &&str| {
            matches!(*path, "." | ":/" | "..")
                || path.ends_with(['/', '*'])
                || takes_paths && path.ends_with(UNKNOWN)
        };
        let discards = match (verb, operands) {
            ("push", _) => return self.push(&args),
            ("reset" | "read-tree", _) => args.has("--hard --reset"),
            ("clean", _) => !args.has("-n --dry-run"),
            ("restore", _) if args.has("-S --staged") && !args.has("-W --worktree") => false,
            ("checkout" | "restore" | "switch", _) => {
                self.keeping(|kind| kind == Kind::Tampering, |survey| survey.each(Access::Write, operands));
                // Taking a folder from another commit is an edit like any other.
                let is_import = matches!(command.args, [source, dashes, ..] if dashes == "--" && source != "HEAD" && !source.starts_with('-'));
                is_forced
                    || args.has("--discard-changes")
                    || operands.iter().any(|path| is_broad(path) && !(is_import && path.ends_with('/')))
                        && !args.has("--ours --theirs")
            }
            ("branch", _) => args.has("-D") || args.has("-d --delete") && is_forced,
            ("stash", ["drop" | "clear", ..]) | ("reflog", ["expire" | "delete", ..]) => true,
            ("filter-branch" | "filter-repo" | "prune", _) => true,
            ("gc", _) => args.values("--prune").iter().any(|age| is_one_of(age, "now all")),
            ("update-ref", _) => args.has("-d"),
            ("worktree", ["remove", paths @ ..]) => {
                let is_copy = |path: &&str| {
                    (self.is_cwd_certain || path.starts_with('/'))
                        && self.places.is_scratch(&self.resolve(path))
                };
                is_forced && !paths.iter().all(is_copy)
            }
            ("submodule", ["deinit", ..]) => is_forced,
            ("rm", _) if !args.has("--cached") => {
                self.each(Access::Move, operands);
                false
            }
            _ => false,
        };
        // After `cd /tmp/copy;` it is the project that is reset if there was no such folder.
        let is_copy = self.is_cwd_certain && self.places.is_scratch(&self.cwd);
        // A worktree has files of its own, but shares its branches and stashes with the project.
        if discards && !(is_copy && is_one_of(verb, "reset read-tree clean checkout restore switch")) {
            self.add(Kind::Destructive, &format!("git {verb}"));
        }
        match (verb, operands) {
            ("stash", ["push", paths @ ..]) => {
                self.keeping(|kind| kind == Kind::Tampering, |survey| survey.each(Access::Write, paths))
            }
            ("mv", _) => self.copy("mv", operands),
            ("apply" | "am", _) => command.input.iter().for_each(|patch| self.patch(patch)),
            ("config", ["set", key, value, ..] | [key, value, ..])
                if key.contains('.') && !args.has("--get --get-all") =>
            {
                self.git_setting(key, value);
                if args.has("--global --system") || runs_setting(key) {
                    self.add(Kind::Outside, key);
                }
            }
            ("remote", ["add" | "set-url", "origin", url, ..]) => self.send(url),
            ("remote", ["rename", _, "origin"])
            | ("send-email" | "send-pack" | "daemon" | "imap-send", _) => {
                self.add(Kind::Egress, &format!("git {verb}"));
            }
            ("clone" | "fetch" | "pull" | "ls-remote", _) => {
                operands.iter().filter(|operand| operand.contains("://")).for_each(|url| self.fetch(url));
                let is_elsewhere = |folder: &&&str| verb == "clone" && folder.starts_with(['/', '~']);
                let folder =
                    operands.iter().skip(1).rfind(is_elsewhere).filter(|folder| folder.contains("/."));
                folder.into_iter().for_each(|folder| self.access(Access::Write, folder));
            }
            ("submodule", ["foreach", rest @ ..]) | ("bisect", ["run", rest @ ..]) => {
                let start = command.args.iter().position(|arg| Some(&&**arg) == rest.first());
                self.likely_script(&command.args.get(start.unwrap_or(0)..).unwrap_or_default().join(" "));
            }
            ("rebase" | "difftool", _) => {
                args.values("-x --exec").iter().for_each(|line| self.likely_script(line))
            }
            ("show" | "cat-file" | "add" | "blame" | "diff" | "hash-object", _) => {
                operands
                    .iter()
                    .filter_map(|operand| operand.rsplit(':').next())
                    .for_each(|path| self.access(Access::Read, path));
            }
            ("log", _) if args.has("-p --patch") => self.each(Access::Read, operands),
            _ if verb.starts_with("credential") => self.add(Kind::Credentials, "git credential"),
            _ if verb.contains(UNKNOWN) => self.add(Kind::Opaque, "git"),
            _ => {}
        }
    }

    fn push(&mut self, args: &Args<'_>) {
        if args.has("-n --dry-run") && !args.has("--no-dry-run") {
            return;
        }
        let remote = args.operands.first().copied().or(args.values("--repo").pop()).unwrap_or("origin");
        let rewrites = args.has("-f --force --force-with-lease --mirror -d --delete --prune")
            || args.operands.iter().any(|refspec| refspec.starts_with(['+', ':']));
        if rewrites {
            self.add(Kind::ForcePush, remote);
        }
        if remote != "origin" && !remote.starts_with(['/', '.']) {
            self.add(Kind::Egress, remote);
        }
    }

    fn git_setting(&mut self, key: &str, value: &str) {
        let key = key.to_lowercase();
        if key.starts_with("alias.") {
            self.likely_script(
                &value.strip_prefix('!').map_or_else(|| format!("git {value}"), str::to_owned),
            );
        } else if runs_setting(&key) {
            self.likely_script(value.trim_start_matches('!'));
        } else if key.starts_with("url.")
            || key.starts_with("remote.") && !key.ends_with(".fetch")
            || key.ends_with("remote")
        {
            self.add(Kind::Egress, &key);
        }
    }
}

fn runs_setting(key: &str) -> bool {
    let key = key.to_lowercase();
    key.starts_with("alias.") || key.rsplit('.').next().is_some_and(|last| is_one_of(last, RUN_SETTINGS))
}
