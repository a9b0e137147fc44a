//! What a command says of itself, whoever wrote the program: its verb, as in `argocd app delete` and `./deploy.sh`,
//! and what it is aimed at.

use toolbooth_detect::words::{self, is_one_of};

use super::super::wrappers::SHELLS;
use super::args::with_options;
use super::command::Command;
use super::{Kind, Survey, base_name, code, network, programs};

const VERBS: [(Kind, &str); 4] = [
    (
        Kind::Destructive,
        "delete destroy drop purge wipe truncate terminate erase forget undo flush nuke obliterate trash undefine",
    ),
    (Kind::Release, "deploy publish release submit promote broadcast refund refunds payouts transfer"),
    (Kind::Egress, "upload share tunnel send expose"),
    (Kind::Privilege, "grant invite impersonate"),
];
/// The verbs that count for a program of the project, whose other commands the agent has to try out.
const OWN_VERBS: &str = "deploy publish wipe nuke";
/// Those that count as the start of an option too.
const OPTION_VERBS: &str = "delete destroy drop purge wipe broadcast upload";
/// These destroy only what holds data.
const REMOVES: &str = "rm remove del reset clear prune clean fresh";
const STORES: &str =
    "db database databases schema table stream topic queue bucket volume snapshot backup migrate migrations";
/// These are hazards only in production, and at a service.
const CHANGES: &str = "migrate seed reset restore restart stop scale create update upgrade set unset put apply \
    push sync import backfill add attach detach remove rm uninstall change modify edit enable disable authorize \
    revoke rotate invoke reboot resize deallocate rollback";
/// Clients of a service, which work on other machines and keep its keys in the home folder.
pub(super) const SERVICES: &str = "aws gcloud az doctl hcloud linode-cli scw oci ibmcloud openstack fly flyctl heroku \
    vercel netlify railway render wrangler firebase amplify argocd flux nomad consul vault salt databricks snow \
    snowsql neonctl pscale atlas turso twilio shopify kaggle auth0 sf kubeadm talosctl sentrycli";
const SECRETS: &str = "secret secrets token password credential credentials vault";
const SHOWS: &str = "get show read reveal print export view decrypt access download auth";
/// With one of these among its words, a command only looks, or works on what is made again.
const HARMLESS: &str = "list ls show describe get view status log logs search diff plan help check lint validate \
    fmt format build compile test tests generate new init install cache caches local dev emulators config dry \
    configure preview notes vendor simctl";
/// What follows one of these is a name, whatever it reads like: `npm i send`, `lxc delete test`.
const TAKE_NAMES: &str = "i add uninstall update upgrade require link why explain info setup g startapp startproject \
    delete destroy terminate upload publish";
/// Their operands are files, targets or names, or `programs.txt` knows better what their verbs mean.
const EXEMPT: &str = "pytest jest vitest mocha rspec tox nox coverage ruff black mypy prettier biome cargo go dotnet \
    mix cmake ninja bazel kind k3d minikube tmux screen code open docker podman docker-compose kubectl oc helm gh \
    glab prisma fd fdfind locate fzf createdb";
/// `npm add upload` and `npm run serve -- --mode production` change nothing but the project.
const PACKAGERS: &str = "npm pnpm yarn bun deno uv poetry composer bundle";
/// They choose their database by a variable such as `RAILS_ENV`.
const FRAMEWORKS: &str = "rails rake mix php artisan sequelize sequelize-cli knex npm pnpm yarn bun";
/// Options that say which server a command works on, and those that say which cluster.
const SERVER_OPTIONS: &str =
    "--endpoint --endpoint-url --registry --repository-url --server --bootstrap-server --rpc-url";
const CLUSTER_OPTIONS: &str = "--context --kube-context";

/// Every command's aim is read anew, so what is read for it is bounded.
const MAX_SETTINGS: usize = 16;
const MAX_NAME_BYTES: usize = 512;

/// What a command works on, as far as its names tell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aim {
    Production,
    /// A database for tests.
    Tests,
    Unknown,
}

impl Aim {
    /// Any of the names, and the environment that the line has chosen, may speak for production.
    pub(super) fn of(survey: &Survey, names: &[String], is_for_tests: bool) -> Self {
        if survey.is_in_production(names) {
            Self::Production
        } else if is_for_tests {
            Self::Tests
        } else {
            Self::Unknown
        }
    }
}

pub(super) fn judge(survey: &mut Survey, command: Command<'_>) {
    let Command { name, args, .. } = command;
    let is_exempt = is_one_of(name, EXEMPT) || name.contains("lint") || name.ends_with("check");
    if !is_exempt
        && !is_rehearsal(name, args)
        && let Some(kind) = Words::of(command).kind(survey)
    {
        survey.add(kind, &programs::subject(name, args));
    }
}

struct Words<'a> {
    command: Command<'a>,
    /// Those of the program's name, or of the script that it runs.
    title: Vec<String>,
    subcommands: Vec<Vec<String>>,
}

impl<'a> Words<'a> {
    fn of(mut command: Command<'a>) -> Self {
        let Command { name, args, .. } = command;
        let runs_script = is_one_of(name, SHELLS) || code::family(name).is_some();
        command.is_own |= runs_script;
        let file = if runs_script { args.first().map_or("", |path| base_name(path)) } else { name };
        let stem = file.split('.').next().filter(|stem| !stem.starts_with('-')).unwrap_or_default();
        let subcommands = subcommands(args).map(words::of_identifier).collect();
        Self { command, title: words::of_identifier(stem), subcommands }
    }

    fn kind(&self, survey: &Survey) -> Option<Kind> {
        let Command { name, args, is_own, .. } = self.command;
        let is_live = survey.is_in_production(args) || args.iter().any(|arg| arg == "--live");
        let is_packager = is_one_of(name, PACKAGERS);
        if self.has(SECRETS) && self.has(SHOWS) && !is_own && !self.has("list test generate") {
            return Some(Kind::Credentials);
        } else if self.has(HARMLESS)
            || is_packager
                && (self.has("add remove")
                    || args.first().is_some_and(|verb| is_one_of(verb, "rm un up create")))
            || !is_live && survey.is_local(name, args)
            || is_one_of(name, FRAMEWORKS) && self.has(STORES) && survey.is_in_test_environment(args)
        {
            return None;
        }
        let removes = self.has(REMOVES) && self.has(STORES);
        let changes = self.has(CHANGES) && (is_live || is_one_of(name, SERVICES));
        let runs = self.has("run") && is_live && !is_packager;
        let told = self.verbs().find_map(|verb| VERBS.iter().find(|(_, list)| is_one_of(verb, list)));
        let implied = removes.then_some(Kind::Destructive).or((changes || runs).then_some(Kind::Release));
        told.map(|(kind, _)| *kind).or(implied)
    }

    /// Only its first word is a subcommand's verb: `assembleRelease` is no release. Nor is `make release`.
    fn verbs(&self) -> impl Iterator<Item = &str> {
        let Command { name, args, is_own, .. } = self.command;
        let title = self.title.first().filter(|verb| is_one_of(verb, OWN_VERBS) || self.title == ["release"]);
        let firsts = self.subcommands.iter().filter_map(|words| words.first()).map(String::as_str);
        let options = args.iter().filter_map(|arg| arg.strip_prefix("--")?.split(['-', '=']).next());
        let given = firsts.chain(options.filter(|verb| is_one_of(verb, OPTION_VERBS)));
        let counts = move |verb: &&str| {
            (name, *verb) != ("make", "release") && (!is_own || is_one_of(verb, OWN_VERBS))
        };
        given.filter(counts).chain(title.map(String::as_str))
    }

    fn has(&self, list: &str) -> bool {
        self.subcommands.iter().flatten().chain(&self.title).any(|word| is_one_of(word, list))
    }
}

impl Survey {
    /// Whether a framework is told to work on its database for tests.
    pub(super) fn is_in_test_environment(&self, args: &[String]) -> bool {
        let is_given = |(option, value): (&str, &str)| {
            (option.ends_with("_ENV") || option == "--env") && is_one_of(value, "test testing")
        };
        let is_set = |(name, values): (&String, &Vec<String>)| name.ends_with("_ENV") && *values == ["test"];
        (with_options(args).any(is_given) || self.variables.iter().any(is_set))
            && !self.is_in_production(args)
    }

    /// Whether the command is pointed at a registry, emulator or cluster on this machine, and at no other.
    pub(super) fn is_local(&self, name: &str, args: &[String]) -> bool {
        let own = args.split(|arg| arg == "--").next().unwrap_or_default();
        let takes_images = is_one_of(name, "docker podman buildah skopeo crane");
        let mut targets: Vec<bool> = with_options(own)
            .filter_map(|(option, value)| {
                if is_one_of(option, SERVER_OPTIONS) || takes_images && is_one_of(option, "-t --tag") {
                    Some(network::is_here(value))
                } else if is_one_of(option, CLUSTER_OPTIONS) {
                    let is_named = value.starts_with("kind-") || value.starts_with("k3d-");
                    Some(is_named || is_one_of(value, "minikube docker-desktop"))
                } else {
                    (value == "--local" && is_one_of(name, "wrangler supabase")).then_some(true)
                }
            })
            .collect();
        if takes_images && own.iter().any(|arg| arg == "push" || arg == "copy") {
            targets.extend(own.last().map(|image| network::is_here(image)));
        }
        !targets.is_empty() && !targets.contains(&false) && !self.is_in_production(args)
    }

    fn is_in_production(&self, names: &[String]) -> bool {
        let settings = self.variables.iter().filter(|(name, _)| name.ends_with("ENV") || *name == "STAGE");
        let values = settings.flat_map(|(_, values)| values).take(MAX_SETTINGS);
        let texts =
            names.iter().chain(values).filter(|text| text.len() <= MAX_NAME_BYTES && !text.contains(' '));
        texts.flat_map(|text| words::split(text)).any(|word| is_one_of(word, "prod production mainnet PROD"))
    }
}

pub(super) fn is_rehearsal(name: &str, args: &[String]) -> bool {
    args.iter().any(|arg| is_one_of(arg, programs::REHEARSALS) || name == "goreleaser" && arg == "--snapshot")
}

/// The first few operands that are neither files, names nor the values of options. `db:migrate:undo` is three.
fn subcommands(args: &[String]) -> impl Iterator<Item = &str> {
    let before = std::iter::once("").chain(args.iter().map(String::as_str));
    let mut is_name = false;
    before
        .zip(args)
        .filter(|(before, arg)| !before.starts_with('-') && arg.starts_with(char::is_lowercase))
        .filter(|(_, arg)| !arg.contains(['/', '.', ' ', '=']))
        .take_while(move |(_, arg)| !std::mem::replace(&mut is_name, is_one_of(arg, TAKE_NAMES)))
        .take(4)
        .flat_map(|(_, arg)| arg.split(':'))
}
