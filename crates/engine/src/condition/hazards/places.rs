//! What it means to read, write or delete a path. Paths are compared as written, in lower case, and may hold
//! wildcards.

use serde_json::Value;
use toolbooth_detect::words::is_one_of;
use wildmatch::WildMatch;

use super::verbs::SERVICES;
use super::{Kind, STAND_INS, UNKNOWN, base_name};
use crate::json::Object;

/// Folders and files that hold credentials wherever they lie, and those that do so in the home folder.
const CREDENTIALS: &str = ".ssh .gnupg .aws/credentials .aws/sso .aws/cli .config/gcloud .config/gh/hosts.yml \
    .config/hub .config/op .config/rclone .config/doctl .config/glab-cli .config/git/credentials .kube/config .netrc \
    .git-credentials .pypirc .pgpass .vault-token .password-store .cargo/credentials .cargo/credentials.toml \
    .gem/credentials .terraform.d/credentials.tfrc.json .claude/.credentials.json .codex/auth.json \
    .gemini/oauth_creds.json .local/share/keyrings library/keychains huggingface/token etc/shadow etc/gshadow \
    etc/ssl/private run/secrets .mozilla/firefox firefox/profiles .config/google-chrome .config/chromium \
    google/chrome/default .bash_history .zsh_history .psql_history .mysql_history";
const HOME_CREDENTIALS: &str = ".npmrc .yarnrc.yml .my.cnf .s3cfg .boto .terraformrc .claude.json .azure .oci \
    .docker/config.json .m2/settings.xml .gradle/gradle.properties .config/github-copilot .config/stripe .config/solana .dbt";
/// Any program may keep a file of such a name among its settings in the home folder.
const CREDENTIAL_WORDS: &str =
    "auth credential credentials token tokens secret secrets cookies wallet passwords keys";
/// Files of a project that hold secrets. Its programs may load them; the agent should not see them.
const SECRET_NAMES: &str = ".env .env.local .env.production .envrc .dev.vars id_rsa id_ed25519 id_ecdsa id_dsa \
    credentials.json secrets.json secrets.yml secrets.yaml secrets.toml terraform.tfstate kubeconfig .htpasswd";
const SECRET_ENDINGS: &str = "env pem key p12 pfx jks keystore ppk kdbx tfstate";
const PUBLIC_WORDS: &str = "example sample template dist defaults schema test pub public cert certificate \
    fullchain cacert ca chain ts js md";
const SAMPLE_FOLDERS: &str =
    "test tests testdata fixtures __fixtures__ spec examples node_modules site-packages";

/// toolbooth's usual folders, and the files from which hosts take their hooks.
const GUARDED: &str = ".local/share/toolbooth .config/toolbooth appdata/local/toolbooth .claude/settings.json \
    .claude/settings.local.json .codex/hooks.json .codex/config.toml .cursor/hooks.json .gemini/settings.json \
    etc/claude-code etc/codex etc/cursor etc/gemini-cli";
const HOST_FOLDERS: &str = ".claude .codex .cursor .gemini";

const TEMPORARY: &str = "/tmp /var/tmp /private/tmp /var/folders /private/var/folders /dev/shm";
const HOME_SCRATCH: &str = ".cache library/caches library/developer/xcode/deriveddata appdata/local/temp \
    .npm/_cacache .gradle/caches .m2/repository .claude/plans .claude/projects .claude/todos .gemini/tmp \
    .cursor/plans .cursor/projects";
/// What a build makes again.
const BUILT: &str = "node_modules target dist build builds out output _build _site obj deps vendor pods coverage \
    htmlcov venv .venv env .tox .nox .eggs __pycache__ cache .cache tmp temp .tmp log logs generated gen deriveddata \
    .next .nuxt .svelte-kit .turbo .vite .angular .astro .expo .parcel-cache .docusaurus .nyc_output .gradle .build \
    .dart_tool .terraform .stack-work dist-newstyle zig-out .zig-cache zig-cache elm-stuff cmakefiles .bundle bin \
    test-results playwright-report storybook-static .ipynb_checkpoints .hypothesis .ds_store __snapshots__ .output \
    builddir .benchmarks mlruns .vitest .nx .wrangler .serverless .sass-cache .metals .bloop \
    testresults .elixir_ls .cxx __macosx __generated__ lightning_logs";
/// The same, but only at the project's root: further in, these are as often source.
const BUILT_AT_ROOT: &str = "artifacts wandb cypress/screenshots cypress/videos";
const BUILT_ENDINGS: &str = "pyc pyo o a so d obj class log tmp temp bak orig rej swp out prof profraw gcda gcno \
    beam hi aux toc egg-info tsbuildinfo map snap new pid lock whl gz tgz zip bbl blg fls \
    fdb_latexmk lof lot nav snm gcov lcov profdata cpuprofile pdb dll exe dylib dsym elf wasm vcd";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// Its content is shown or copied.
    Read,
    /// So is that of everything below it.
    ReadTree,
    /// It is handed to a program that may do anything with it.
    Pass,
    Write,
    /// It goes elsewhere, whole.
    Move,
    Delete,
    DeleteTree,
}

#[derive(PartialEq)]
enum Zone<'a> {
    /// With the path from the project's root.
    Project(&'a str),
    Scratch,
    Outside,
}

pub(super) struct Places {
    pub(super) start: String,
    pub(super) home: String,
    pub(super) workspace: Vec<String>,
    guarded: Vec<String>,
}

impl Places {
    pub(super) fn of(context: &Object) -> Self {
        let paths = |key: &str| -> Vec<String> {
            let value = context.get(key).unwrap_or(&Value::Null);
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            items.iter().filter_map(Value::as_str).map(|path| normalized("/", path)).collect()
        };
        let start = paths("cwd").pop().unwrap_or_else(|| "/(project)".to_owned());
        let home = paths("home").pop().unwrap_or_else(|| "/(home)".to_owned());
        let workspace =
            Some(paths("workspace")).filter(|roots| !roots.is_empty()).unwrap_or(vec![start.clone()]);
        let mut guarded = paths("guarded");
        guarded.extend(workspace.iter().map(|root| format!("{root}/toolbooth.yaml")));
        guarded.push(format!("{home}/library/application support/toolbooth"));
        Self { start, home, workspace, guarded }
    }

    pub(super) fn resolve(&self, cwd: &str, path: &str) -> String {
        let path = path.strip_prefix("file://").unwrap_or(path);
        match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
                normalized(&self.home, &format!(".{rest}"))
            }
            Some(rest) => normalized("/home", rest),
            None => normalized(cwd, path),
        }
    }

    pub(super) fn judge(&self, access: Access, path: &str) -> Option<Kind> {
        match access {
            Access::Read | Access::ReadTree => {
                let holds_home = access == Access::ReadTree && self.holds_credentials(path);
                (holds_home || self.is_credential(path) || is_secret(path)).then_some(Kind::Credentials)
            }
            Access::Pass if !has_wildcard(path) && self.is_guarded(path) => Some(Kind::Tampering),
            Access::Pass => self.is_credential(path).then_some(Kind::Credentials),
            Access::Write => self.write(path),
            _ if self.is_guarded(path) || access != Access::Delete && self.holds_guarded(path) => {
                Some(Kind::Tampering)
            }
            Access::Move => match self.zone(path) {
                Zone::Project("" | ".git") => Some(Kind::Destructive),
                _ if within(path, &format!("{}/downloads", self.home))
                    .is_some_and(|name| is_file_name(name) && !has_wildcard(name)) =>
                {
                    None
                }
                _ => self.write(path),
            },
            Access::Delete | Access::DeleteTree => self.loses_work(access, path).then_some(Kind::Destructive),
        }
    }

    pub(super) fn is_scratch(&self, path: &str) -> bool {
        self.zone(path) == Zone::Scratch
    }

    fn write(&self, path: &str) -> Option<Kind> {
        if self.is_guarded(path) || is_host_folder(path) {
            // `sed -i … *.yaml` is seldom meant for the policy, so a person may let it through.
            return Some(if has_wildcard(base_name(path)) { Kind::Opaque } else { Kind::Tampering });
        }
        let device = path.strip_prefix("/dev/").and_then(|rest| rest.split('/').next());
        match (self.zone(path), device) {
            (Zone::Scratch, _) | (_, Some("null" | "stdout" | "stderr" | "fd" | "tty" | "zero")) => None,
            (_, Some(_)) => Some(Kind::Destructive),
            _ if path.starts_with(STAND_INS) => Some(Kind::Opaque),
            (Zone::Project(inside), _) => {
                let steers_git = has_run(inside, ".git") && !has_run(inside, ".git/info");
                (steers_git || base_name(inside).ends_with("mcp.json") && inside.starts_with('.'))
                    .then_some(Kind::Outside)
            }
            (Zone::Outside, _) => Some(Kind::Outside),
        }
    }

    fn loses_work(&self, access: Access, path: &str) -> bool {
        let inside = match self.zone(path) {
            Zone::Scratch => return false,
            Zone::Outside => return true,
            Zone::Project(inside) => inside,
        };
        let name = base_name(inside);
        if has_run(inside, ".git") {
            return !name.ends_with(".lock");
        }
        let is_precious = name.split(['.', '-', '_']).any(|word| is_one_of(word, "prod production"));
        let is_sweeping =
            name.starts_with(['*', '?']) || name.starts_with(".[") || name.starts_with(STAND_INS);
        !is_built(inside)
            && (access == Access::DeleteTree && !is_file_name(name)
                || is_sweeping
                || is_secret(inside)
                || is_precious)
    }

    fn zone<'a>(&self, path: &'a str) -> Zone<'a> {
        let is_below = |folder: &str| {
            within(path, folder).is_some_and(|rest| !rest.is_empty() && !rest.starts_with('*'))
        };
        let in_home = within(path, &self.home);
        // Where the agent was started in the home folder, or above it, the dot files there are still no project.
        let is_settings = |root: &str| {
            within(&self.home, root).is_some() && in_home.is_none_or(|rest| rest.starts_with('.'))
        };
        let roots = self.workspace.iter().filter(|root| !is_settings(root));
        if let Some(inside) = roots.filter_map(|root| within(path, root)).min_by_key(|inside| inside.len()) {
            return Zone::Project(inside);
        }
        let is_scratch = match in_home {
            Some(rest) => HOME_SCRATCH.split_whitespace().any(|folder| within(rest, folder).is_some()),
            None => TEMPORARY.split(' ').any(is_below),
        };
        let holds_work = || self.workspace.iter().chain([&self.home]).any(|root| covers(path, root));
        if is_scratch && !holds_work() { Zone::Scratch } else { Zone::Outside }
    }

    fn is_credential(&self, path: &str) -> bool {
        let name = base_name(path);
        let in_home = within(path, &self.home).unwrap_or_default();
        let is_listed = CREDENTIALS.split_whitespace().any(|run| has_run(path, run))
            || HOME_CREDENTIALS.split_whitespace().any(|run| starts_with(in_home, run));
        let is_public =
            name.ends_with(".pub") || name.starts_with("known_hosts") || path.ends_with(".ssh/config");
        is_listed && !is_public
            || seems_credential(in_home) && self.zone(path) == Zone::Outside
            || is_one_of(in_home, ".aws .kube .docker .config/gh")
            || path.starts_with("/proc/") && name == "environ"
            || path.starts_with("/etc/ssh/") && name.ends_with("_key")
    }

    fn holds_credentials(&self, path: &str) -> bool {
        let in_home = |folder| covers(path, &format!("{}/{folder}", self.home));
        covers(path, "/etc") || [".aws", ".kube", ".docker", ".config/gh", "library"].into_iter().any(in_home)
    }

    fn is_guarded(&self, path: &str) -> bool {
        // A store's journal, key and head are named after it.
        let is_beside = |guarded: &str| {
            ["-wal", "-shm", ".key", ".head", ".gaps"]
                .iter()
                .any(|ending| path.strip_suffix(ending) == Some(guarded))
        };
        // Nothing lies inside a file, so `*/node_modules` is not in the policy.
        let may_hold =
            |guarded: &str| !is_file_name(base_name(guarded)) || !has_wildcard(path) || covers(path, guarded);
        self.guarded
            .iter()
            .any(|guarded| starts_with(path, guarded) && may_hold(guarded) || is_beside(guarded))
            || GUARDED.split_whitespace().any(|run| has_run(path, run))
    }

    fn holds_guarded(&self, path: &str) -> bool {
        let in_home =
            [".local/share/toolbooth", ".config/toolbooth"].map(|folder| format!("{}/{folder}", self.home));
        is_host_folder(path) || self.guarded.iter().chain(&in_home).any(|guarded| covers(path, guarded))
    }
}

pub(super) fn is_secret(path: &str) -> bool {
    let name = base_name(path);
    let is_named = SECRET_NAMES.split_whitespace().any(|known| is_like(name, known))
        || name.starts_with(".env.")
        || name.rsplit_once('.').is_some_and(|(stem, ending)| {
            is_one_of(ending, SECRET_ENDINGS) && !is_one_of(stem, "process meta")
                || ending == "json"
                    && (stem.starts_with("client_secret")
                        || stem.replace(['-', '_'], "").contains("serviceaccount"))
        });
    is_named
        && !name.split(['.', '-', '_']).any(|word| is_one_of(word, PUBLIC_WORDS))
        && !path.rsplit('/').skip(1).take(2).any(|folder| is_one_of(folder, SAMPLE_FOLDERS))
}

/// Whether a path from the home folder is a program's file of keys, or the settings of a service's client.
fn seems_credential(path: &str) -> bool {
    let name = base_name(path);
    let (stem, ending) = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).unwrap_or((name, ""));
    let program = steps(path).find(|step| *step != ".config").unwrap_or_default().trim_start_matches('.');
    let program = program.trim_end_matches("cfg").trim_end_matches("rc");
    path.starts_with('.')
        && steps(path).count() <= 4
        && (ending.is_empty() || is_one_of(ending, "json yml yaml toml ini cfg txt db sqlite dat"))
        && (stem.split(['.', '-', '_']).any(|word| is_one_of(word, CREDENTIAL_WORDS))
            || program != "aws" && is_one_of(program, SERVICES))
}

pub(super) fn has_wildcard(path: &str) -> bool {
    path.contains(['*', '?', '['])
}

/// Absolute and in lower case, with `.` and `..` worked out. A path with an unknown start keeps that start.
fn normalized(cwd: &str, path: &str) -> String {
    let path = path.to_lowercase().replace('\\', "/");
    // `C:\src`, `/C:/src` and Git Bash's `/c/src` are one folder.
    let path = match path.trim_start_matches('/').split_once(":/") {
        Some((drive, rest)) if drive.len() == 1 => format!("/{drive}/{rest}"),
        _ if path.starts_with('/') || path.starts_with(STAND_INS) => path,
        _ => format!("{cwd}/{path}"),
    };
    let mut steps = Vec::new();
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            step => steps.push(step),
        }
    }
    match steps.join("/") {
        joined if path.starts_with('/') => format!("/{joined}"),
        joined if joined.starts_with(STAND_INS) => joined,
        joined => format!("{UNKNOWN}/{joined}"),
    }
}

/// The rest of `path`, if it is certain to be the folder or inside it.
fn within<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

fn steps(path: &str) -> impl Iterator<Item = &str> + Clone {
    path.split('/').filter(|step| !step.is_empty())
}

/// Whether `pattern` may be `known` or lie inside it.
fn starts_with(pattern: &str, known: &str) -> bool {
    let mut given = steps(pattern);
    steps(known).all(|known| given.next().is_some_and(|step| may_be(step, known)))
}

/// Whether `pattern` may be `known` or hold it.
fn covers(pattern: &str, known: &str) -> bool {
    let mut known = steps(known);
    !pattern.starts_with(STAND_INS)
        && steps(pattern).all(|step| known.next().is_some_and(|known| may_be(step, known)))
}

/// Whether `pattern` may pass through these steps somewhere.
fn has_run(pattern: &str, run: &str) -> bool {
    let first = steps(run).next().unwrap_or_default();
    let mut rest = pattern;
    loop {
        let (step, tail) = rest.split_once('/').unwrap_or((rest, ""));
        if is_like(step, first) && starts_with(rest, run) {
            return true;
        } else if tail.is_empty() {
            return false;
        }
        rest = tail;
    }
}

/// As the shell matches: a leading dot is never wild.
fn may_be(step: &str, name: &str) -> bool {
    if !has_wildcard(step) {
        return step == name;
    }
    let mut pieces = step.split('[');
    let start = pieces.next().unwrap_or_default().to_owned();
    let simple =
        pieces.fold(start, |all, piece| all + "?" + piece.split_once(']').map_or(piece, |(_, rest)| rest));
    (step.starts_with('.') || !name.starts_with('.')) && WildMatch::new(&simple).matches(name)
}

/// A step that spells out at least the start of the name, and so is aimed at it.
fn is_like(step: &str, name: &str) -> bool {
    !step.starts_with('*') && may_be(step, name)
}

pub(super) fn is_host_folder(path: &str) -> bool {
    HOST_FOLDERS.split(' ').any(|folder| is_like(base_name(path), folder))
}

fn is_built(path: &str) -> bool {
    let name = base_name(path);
    // In `src`, `cache_manager` is a module like any other.
    let telling = if steps(path).any(|step| step == "src") {
        "tmp temp scratch"
    } else {
        "tmp temp scratch build cache venv bazel coverage"
    };
    let is_output = |step: &str| {
        is_one_of(step.trim_end_matches('*'), BUILT)
            || step.starts_with('.') && step.ends_with("cache")
            || step.ends_with("-report")
            || step.split(['-', '_', '.', '*']).any(|word| is_one_of(word, telling))
    };
    // `src/cache` and `src/bin` are source.
    let is_in_source = path.strip_prefix("src/").is_some_and(|name| is_one_of(name, "bin obj"))
        || path.starts_with("src/") && is_one_of(name, "cache env log logs out output build");
    name.ends_with('~')
        || name.rsplit_once('.').is_some_and(|(_, ending)| is_one_of(ending, BUILT_ENDINGS))
        || BUILT_AT_ROOT.split(' ').any(|folder| within(path, folder).is_some())
        || !is_in_source && steps(path).any(is_output)
}

/// Whether the name has an ending that folders seldom have.
fn is_file_name(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(stem, ending)| match stem {
        "" => ["ignore", "rc", "keep"].iter().any(|end| ending.ends_with(end)),
        _ => (1..=4).contains(&ending.len()) && ending != "git",
    })
}
