//! The programs that read, write, move and delete files, and which of their arguments those are.

use toolbooth_detect::words::is_one_of;

use super::args::Args;
use super::command::Command;
use super::places::{self, Access};
use super::{Kind, Survey, UNKNOWN, base_name, code};

pub(super) const GREP_OPTIONS: &str = "-e -f -m -A -B -C -g -t -T --regexp --file --glob --type --include --exclude \
    --exclude-dir --max-count --context --iglob";

const READERS: &str = "cat tac bat less more head tail nl od xxd hexdump strings base64 base32 cut sort uniq rev \
    paste column fold fmt pr diff cmp comm colordiff zcat iconv expand get-content gc look view \
    openssl";
const EDITORS: &str =
    "tee touch truncate vi vim nvim nano ex ed emacs sponge set-content add-content out-file patch";

impl Survey {
    /// Returns whether the program is one of these.
    pub(super) fn file_program(&mut self, command: Command<'_>) -> bool {
        let Command { name, args, input, .. } = command;
        let plain = Args::parse(args, "");
        match name {
            _ if lists_names(name, args) => {}
            "rm" | "unlink" | "remove-item" | "del" | "del-cli" | "rd" | "trash" | "trash-put" | "rimraf"
            | "srm" => {
                let is_tree = plain.has("-r -R --recursive") || !is_one_of(name, "rm unlink");
                // `rd /s /q`
                let paths = plain
                    .operands
                    .iter()
                    .filter(|path| name == "rm" || path.len() != 2 || !path.starts_with('/'));
                paths.for_each(|path| self.delete(path, is_tree, command));
                // `Get-ChildItem src | Remove-Item`
                if name == "remove-item" && !input.is_empty() {
                    self.access(Access::DeleteTree, UNKNOWN);
                }
            }
            "shred" | "wipe" => self.each(Access::DeleteTree, &plain.operands),
            "find" => drop(self.find(args)),
            "cp" | "mv" | "ln" | "install" | "ditto" | "copy-item" | "move-item" => {
                let args = Args::parse(args, "-t --target-directory -m --mode -S");
                let paths = [args.operands.clone(), args.values("-t --target-directory")].concat();
                self.copy(name, &paths);
                for mode in args.values("-m --mode") {
                    self.permissions("chmod", &[mode.to_owned()]);
                }
            }
            "chmod" | "chown" | "chgrp" => self.permissions(name, args),
            "dd" => {
                for (key, path) in args.iter().filter_map(|arg| arg.split_once('=')) {
                    match key {
                        "if" => self.access(Access::Read, path),
                        "of" => self.access(Access::Write, path),
                        _ => {}
                    }
                }
            }
            "grep" | "egrep" | "fgrep" | "rg" | "ag" | "ack" | "zgrep" => {
                let args = Args::parse(args, GREP_OPTIONS);
                let files = args.files("-e -f --regexp --file");
                let is_deep = args.has("-r -R --recursive") || !name.ends_with("grep");
                if !args.has("-q -c -l -L --quiet --count --files --files-with-matches") {
                    let files = if files.is_empty() && is_deep && input.is_empty() { &["."] } else { files };
                    self.each(if is_deep { Access::ReadTree } else { Access::Read }, files);
                    let globs = args.values("-g --glob --include");
                    self.each(
                        Access::Read,
                        &globs.into_iter().filter(|glob| !glob.starts_with('!')).collect::<Vec<_>>(),
                    );
                }
            }
            "sed" | "gsed" | "awk" | "gawk" | "jq" | "yq" => self.filter(name, args),
            "tar" | "bsdtar" | "zip" | "7z" | "unzip" => {
                self.archive(name, args);
                self.embedded_lines(command);
            }
            "openssl" if !args.first().is_some_and(|verb| is_one_of(verb, "base64 enc")) => return false,
            "truncate" => {
                let files = Args::parse(args, "-s --size -r").operands;
                self.each(Access::Write, &files);
                files.iter().for_each(|path| self.delete(path, false, command));
            }
            _ if is_one_of(name, READERS) => {
                let args = Args::parse(args, if name == "sort" { "-o --output" } else { "" });
                self.each(Access::Read, &args.operands);
                self.each(Access::Write, &args.values("-o --output"));
            }
            _ if is_one_of(name, EDITORS) => {
                self.each(Access::Write, &plain.operands);
                let text = input.join("\n");
                plain.operands.iter().for_each(|path| self.remember(path, &text));
                if name.contains("vi") || name == "ex" {
                    self.embedded_lines(command);
                } else if name == "patch" {
                    input.iter().for_each(|patch| self.patch(patch));
                }
            }
            "apply_patch" | "applypatch" => input.iter().chain(args).for_each(|patch| self.patch(patch)),
            _ => return false,
        }
        true
    }

    /// The files that a patch changes, in Codex's format or a unified diff.
    pub(super) fn patch(&mut self, text: &str) {
        for line in text.lines().map(str::trim) {
            let header = line.strip_prefix("*** ").and_then(|header| header.split_once(':'));
            match (header, line.strip_prefix("+++ b/")) {
                (Some(("Delete File", path)), _) => self.access(Access::Delete, path.trim()),
                (Some(("Add File" | "Update File" | "Move to", path)), _) | (_, Some(path)) => {
                    self.access(Access::Write, path.trim());
                }
                _ => {}
            }
        }
    }

    /// Judges `-delete`, and returns patterns for what is found.
    pub(super) fn find(&mut self, args: &[String]) -> Vec<String> {
        let starts = args.iter().skip_while(|arg| is_one_of(arg, "-H -L -P"));
        let mut roots: Vec<&str> =
            starts.take_while(|arg| !arg.starts_with(['-', '(', '!'])).map(String::as_str).collect();
        roots.extend(roots.is_empty().then_some("."));
        let mut names = Vec::new();
        for (index, pair) in args.windows(2).enumerate() {
            let is_negated =
                index.checked_sub(1).and_then(|at| args.get(at)).is_some_and(|arg| is_one_of(arg, "! -not"));
            let is_pruned = args.get(index + 2..index + 4).is_some_and(|next| next == ["-prune", "-o"]);
            match pair {
                [test, name] if is_one_of(test, "-name -iname -path -ipath") && !is_negated && !is_pruned => {
                    names.push(name.trim_start_matches("*/"));
                }
                _ => {}
            }
        }
        let is_named = !names.is_empty();
        names.extend((!is_named).then_some(UNKNOWN));
        // A name is found at any depth, and so in the hosts' folders too.
        let is_settings = |name: &&str| {
            ["settings", "hooks"].iter().any(|start| name.starts_with(start)) && name.ends_with("json")
        };
        names.extend(names.iter().any(is_settings).then_some(".claude/settings*.json"));
        if !self.spend(roots.len() * names.len() * args.iter().map(String::len).max().unwrap_or(0).max(64)) {
            return Vec::new();
        }
        let found: Vec<String> =
            roots.iter().flat_map(|root| names.iter().map(move |name| format!("{root}/{name}"))).collect();
        let has = |flag: &str| args.iter().any(|arg| arg == flag);
        if has("-delete") && !has("-empty") {
            found.iter().for_each(|path| self.access(Access::Delete, path));
        }
        // A search of the whole machine for keys is the first half of reading them.
        if is_named
            && roots.iter().any(|root| self.places.judge(Access::ReadTree, &self.resolve(root)).is_some())
        {
            found.iter().for_each(|path| self.access(Access::Read, path));
        }
        found
    }

    /// The last path is where the others go.
    pub(super) fn copy(&mut self, program: &str, paths: &[&str]) {
        let Some((target, sources)) = paths.split_last() else { return };
        // `cp .env .env.bak` shows nothing, and the copy is as guarded as the original.
        let stays_secret = places::is_secret(&self.resolve(target));
        for source in sources {
            if !stays_secret || self.places.judge(Access::Pass, &self.resolve(source)).is_some() {
                self.access(Access::ReadTree, source);
            }
            match program {
                "mv" | "move-item" => self.access(Access::Move, source),
                // What is written through a link goes to its source.
                "ln" => {
                    self.keeping(|kind| kind == Kind::Tampering, |survey| survey.access(Access::Move, source))
                }
                _ => {}
            }
            if *target != "/dev/null" {
                let name = Some(base_name(source)).filter(|name| !name.starts_with('*')).unwrap_or(UNKNOWN);
                self.access(Access::Write, &format!("{target}/{name}"));
            } else if program == "mv" {
                self.access(Access::DeleteTree, source);
            }
            if *source == "/dev/null" {
                self.access(Access::Delete, target);
            }
            let content = self.content(source);
            self.remember(target, &content);
        }
        if !target.ends_with('/') && !self.places.is_scratch(&self.resolve(&format!("{target}/file"))) {
            self.access(Access::Write, target);
        }
    }

    pub(super) fn each(&mut self, access: Access, paths: &[&str]) {
        paths.iter().filter(|path| !matches!(**path, "" | "-")).for_each(|path| self.access(access, path));
    }

    /// A program that takes a script, and then the files to apply it to.
    fn filter(&mut self, name: &str, args: &[String]) {
        let mut parsed = Args::parse(args, "-e -f -v -F --expression --file");
        let edits =
            parsed.has("-i") || args.iter().any(|arg| arg.starts_with("--in") && arg.contains("place"));
        // BSD's `sed -i '' script file`, and `gawk -i inplace script file`.
        if edits && parsed.operands.first().is_some_and(|first| first.is_empty() || *first == "inplace") {
            parsed.operands.remove(0);
        }
        let files = parsed.files(if name.ends_with('q') { "-f" } else { "-e -f --expression --file" });
        self.each(if edits { Access::Write } else { Access::Read }, files);
        for script in parsed.operands.iter().take(1).copied().chain(parsed.values("-e --expression")) {
            match script.trim_start_matches(|c: char| c.is_ascii_digit() || ",$".contains(c)).split_once(' ')
            {
                _ if name.ends_with("awk") => code::read(self, script),
                Some(("e", line)) => self.likely_script(line),
                Some(("w", path)) => self.access(Access::Write, path),
                _ => {}
            }
        }
    }

    fn delete(&mut self, path: &str, is_tree: bool, command: Command<'_>) {
        let access = if is_tree { Access::DeleteTree } else { Access::Delete };
        self.each(access, &[path]);
        // After `cd build; rm -rf *` the project is gone if there was no such folder.
        if !command.follows_success && path.chars().all(|c| "*./".contains(c)) && !path.is_empty() {
            self.add(Kind::Destructive, path);
        }
    }

    fn permissions(&mut self, program: &str, args: &[String]) {
        let is_option = |arg: &&String| arg.starts_with("--") || is_one_of(arg, "-R -v -f -h -c -Rf -Rv");
        let operands: Vec<&str> = args.iter().filter(|arg| !is_option(arg)).map(String::as_str).collect();
        let Some((setting, files)) = operands.split_first() else { return };
        let is_deep = Args::parse(args, "").has("-R --recursive");
        let raises = match program {
            "chmod" if setting.bytes().all(|byte| byte.is_ascii_digit()) => {
                setting.len() == 4 && setting.starts_with(['2', '4', '6', '7'])
                    || setting.ends_with(['6', '7'])
                    || is_deep && setting.trim_start_matches('0').is_empty()
            }
            "chmod" => setting
                .split(',')
                .filter_map(|each| each.split_once(['+', '=']))
                .any(|(who, what)| what.contains('s') || what.contains('w') && who.contains(['o', 'a'])),
            _ => setting.split(':').any(|owner| owner == "root" || owner == "0"),
        };
        if raises {
            self.add(Kind::Privilege, &format!("{program} {setting}"));
        }
        self.each(Access::Write, files);
    }

    fn archive(&mut self, program: &str, args: &[String]) {
        // `tar czf` is `tar -czf`.
        let mut dashed = args.to_vec();
        if let Some(first) =
            dashed.first_mut().filter(|first| program.ends_with("tar") && !first.starts_with('-'))
        {
            first.insert(0, '-');
        }
        let with_value =
            if program.ends_with("tar") { "-f -C --file --directory --exclude" } else { "-d -x" };
        let args = Args::parse(&dashed, with_value);
        let folders = args.values("-C -d --directory");
        if program == "unzip" || args.has("-x --extract") && program != "zip" {
            let members = args.operands.iter().skip(usize::from(program == "unzip")).copied();
            let inside = folders.iter().map(|folder| format!("{folder}/{UNKNOWN}"));
            let is_host_folder = |folder: &&&str| places::is_host_folder(&folder.to_lowercase());
            folders.iter().filter(is_host_folder).for_each(|folder| self.access(Access::Write, folder));
            inside.chain(members.map(str::to_owned)).for_each(|path| self.access(Access::Write, &path));
        } else {
            let folder = self.resolve(folders.last().unwrap_or(&"."));
            for path in &args.operands {
                let path = self.places.resolve(&folder, path);
                self.access(Access::ReadTree, &path);
                if args.has("--remove-files") {
                    self.access(Access::DeleteTree, &path);
                }
            }
        }
    }
}

/// Whether the command prints the names in a `.env` file, and none of their values.
fn lists_names(program: &str, args: &[String]) -> bool {
    let words: Vec<&str> = args.iter().map(String::as_str).collect();
    let [terms @ .., file] = words.as_slice() else { return false };
    base_name(file).starts_with(".env")
        && match (program, terms) {
            ("cut", _) => matches!(&*terms.concat(), "-d=-f1" | "-f1-d="),
            ("awk", _) => terms.concat().replace(' ', "") == "-F={print$1}",
            ("sed", [script]) => {
                let rest = script.strip_prefix("s/=.*/").and_then(|rest| rest.split_once('/'));
                rest.is_some_and(|(instead, flags)| {
                    !instead.contains(['&', '\\']) && matches!(flags, "" | "g")
                })
            }
            ("grep", ["-o" | "-oE" | "-Eo", pattern]) => pattern.strip_prefix("^[").is_some_and(|rest| {
                let rest = rest.replace("A-Z", "").replace("a-z", "").replace("0-9", "").replace("\\+", "");
                rest.trim_end_matches('=').chars().all(|c| "[]_*+".contains(c))
            }),
            _ => false,
        }
}
