//! A program that nothing here knows may run one of its arguments, or do anything to a file that it is given.

use toolbooth_detect::words::is_one_of;

use super::super::wrappers::SHELLS;
use super::args::{Args, with_options};
use super::command::Command;
use super::places::{self, Access};
use super::verbs::Aim;
use super::{Kind, SECRET, Survey, UNKNOWN, base_name, code, databases, network, prompts};

/// Names that are seldom an argument unless they are being run.
const TELLING: &str = "rm shred dd sudo doas curl wget ssh scp rsync nc sh bash zsh git gh cat xargs find chmod \
    psql mysql mariadb sqlite3 mongosh mongo redis-cli dropdb kubectl terraform aws gcloud docker npm python python3 \
    node perl ruby toolbooth printenv";
/// Programs that take a whole shell line as one argument, whatever it starts with.
const LINE_RUNNERS: &str = "tmux screen hyperfine concurrently parallel nix-shell watchexec entr nodemon npx runuser sg pwsh powershell alias";
/// Programs that run what they are fed.
const INPUT_RUNNERS: &str = "make at batch parallel";
/// Programs that give the command that they run a file, or a word, of their own.
const LISTERS: &str = "fd fdfind parallel";
const CONTAINERS: &str = "docker podman docker-compose nerdctl kubectl oc";
/// `aws s3 rm` and `pip install toolbooth` run nothing.
const HAVE_OWN_WORDS: &str =
    "aws gsutil gcloud npm pnpm yarn bun cargo pip pip3 uv brew apt apt-get apk conda gh";
/// Options whose value is prose or a search.
const PROSE: &str =
    "-m -b -t -k -g -p --message --title --body --notes --description --search --grep --prompt";
/// Options whose value is a key that the program uses and does not show.
const KEY_OPTIONS: &str = "-i --private-key --key-file --kubeconfig";
const OUTPUT_OPTIONS: &str = "-o --out --output --outfile --output-file --output-dir --out-dir";
/// Options by which a client of some database takes a statement.
const QUERY_OPTIONS: &str = "-c -e -q -Q --command --execute --query --sql --eval";

impl Survey {
    /// Returns what it prints, if that is the output of another command and holds a secret.
    pub(super) fn other(&mut self, command: Command<'_>) -> Option<Vec<String>> {
        let Command { name, args, input, .. } = command;
        let is_in_container =
            is_one_of(name, CONTAINERS) && args.iter().any(|arg| arg == "run" || arg == "exec");
        let may_be_client =
            !is_one_of(name, SHELLS) && !is_one_of(name, databases::CLIENTS) && !self.is_local(name, args);
        let aim = Aim::of(self, args, false);
        for (option, value) in with_options(args).filter(|_| !is_in_container) {
            if is_one_of(option, OUTPUT_OPTIONS) && value.starts_with(['/', '~']) {
                self.access(Access::Write, value);
            } else if is_one_of(option, QUERY_OPTIONS) && value.contains(' ') && may_be_client {
                databases::statements(self, value, aim);
            } else if !input.is_empty() && !value.contains(' ') {
                network::urls(value).for_each(|url| self.send(url));
            }
        }
        for (option, value) in with_options(args) {
            let is_path = !value.contains(' ') || value.starts_with(['/', '~']);
            if is_path && !is_one_of(option, KEY_OPTIONS) {
                // `-v source:target`
                value.split(':').for_each(|path| self.access(Access::Pass, path));
            }
        }
        // A container's shell is followed below, where its own files are told from this machine's.
        if !is_in_container
            || !embedded_words(name, args).first().is_some_and(|it| is_one_of(base_name(it), SHELLS))
        {
            self.embedded_lines(command);
        }
        // `rails runner`, `manage.py shell -c`, `artisan tinker`
        if args.iter().any(|arg| is_one_of(arg, "runner shell tinker")) && !name.starts_with("gh") {
            let programs = with_options(args).filter(|(_, value)| value.contains(['.', '(']));
            programs.for_each(|(_, program)| code::read(self, program));
        }
        Some(self.embedded_command(command))
            .filter(|printed| printed.iter().any(|text| text.contains(SECRET)))
    }

    /// Arguments that read like a shell line.
    pub(super) fn embedded_lines(&mut self, Command { name, args, input, .. }: Command<'_>) {
        let fed = input.iter().filter(|_| is_one_of(name, INPUT_RUNNERS)).flat_map(|text| text.lines());
        for (option, value) in with_options(args).chain(fed.map(|line| ("", line))) {
            // vim's `!`, make's `@`, tar's `exec=`, an alias's name.
            let line =
                value.split_once('=').filter(|(key, _)| !key.contains(' ')).map_or(value, |(_, line)| line);
            let line = line.trim_start_matches([':', '!', '@', '\t', ' ']);
            let Some((first, _)) = line.split_once(' ') else { continue };
            if is_one_of(name, LINE_RUNNERS)
                || is_one_of(option, "--run --exec --command --cmd")
                || is_one_of(base_name(first), TELLING) && !is_one_of(option, PROSE)
            {
                self.likely_script(line);
            }
        }
    }

    /// Returns what it prints.
    fn embedded_command(&mut self, command: Command<'_>) -> Vec<String> {
        let Command { name, args, .. } = command;
        let is_in_container = is_one_of(name, CONTAINERS);
        let embedded = embedded_words(name, args);
        let own = Args::parse(args.get(..args.len() - embedded.len()).unwrap_or_default(), "-e -p -u -v -w");
        let is_composed = name == "docker-compose" || own.operands.first() == Some(&"compose");
        let has_terminal = own.has("-i --interactive --stdin") || is_composed && !own.has("-T -d");
        if let Some((program, args)) = embedded.split_first().filter(|_| is_in_container && has_terminal) {
            prompts::judge(self, Command { name: base_name(program), args, ..command });
        }
        let mut words = embedded.to_vec();
        if is_one_of(name, LISTERS) && !words.is_empty() {
            words.push(format!("./{UNKNOWN}"));
        }
        let wanted = |kind| match kind {
            _ if words.len() == 1 && !is_in_container => false,
            Kind::Opaque => words.iter().any(|word| word.contains('|')),
            Kind::Outside | Kind::Privilege => !is_in_container,
            _ => true,
        };
        let (mut printed, before) = (Vec::new(), self.found.len());
        self.keeping(wanted, |survey| printed = survey.run(&words, command));
        if is_in_container && args.first().is_some_and(|verb| verb == "run") && name != "docker-compose" {
            let (cwd, home) = (&self.cwd, &self.places.home);
            let is_its_own = |(_, path): &mut (Kind, String)| {
                !path.starts_with(cwd) && !path.starts_with(home) && is_unmounted(path, args)
            };
            self.found.extract_if(before.., is_its_own).for_each(drop);
        }
        if words.len() == 1 && !is_in_container { Vec::new() } else { printed }
    }
}

/// The last arguments, from one that reads like the name of a command.
fn embedded_words<'a>(name: &str, args: &'a [String]) -> &'a [String] {
    let is_in_container = is_one_of(name, CONTAINERS);
    let own_words = if is_in_container {
        args.iter().position(|arg| arg == "run" || arg == "exec")
    } else {
        (!is_one_of(name, HAVE_OWN_WORDS)).then_some(0)
    };
    let is_telling = |arg: &String| is_one_of(base_name(arg), TELLING) || is_in_container && arg == "env";
    let rest = own_words.and_then(|count| args.get(count..)).unwrap_or_default();
    rest.iter().position(is_telling).and_then(|start| rest.get(start..)).unwrap_or_default()
}

/// Whether this is a path of a new container under which nothing of this machine is mounted.
fn is_unmounted(path: &str, args: &[String]) -> bool {
    let top = path.strip_prefix('/').and_then(|rest| rest.split('/').next()).unwrap_or_default();
    let targets = [format!(":/{top}"), format!("=/{top}"), "--volumes-from".to_owned()];
    let mounts = |arg: &String| {
        arg.ends_with(UNKNOWN) || targets.iter().any(|target| arg.to_lowercase().contains(target))
    };
    !top.is_empty() && !places::has_wildcard(top) && !args.iter().any(mounts)
}
