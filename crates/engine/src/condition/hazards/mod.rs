//! What a call would put at risk on a developer's machine: the variable `hazards` of conditions.
//!
//! A call is read by the shape of its arguments (`calls`), so a tool that nobody has heard of is judged like
//! its kin. A shell line is followed step by step (`script`), and each command into whatever it runs (`command`).
//! Everything ends in a path that is used some way (`places`), a host that is sent something (`network`), a row
//! of `programs.txt`, or a verb that speaks for itself (`verbs`).

mod args;
mod calls;
mod code;
mod command;
mod databases;
mod expand;
mod files;
mod git;
mod network;
mod others;
mod output;
mod places;
mod programs;
mod prompts;
mod script;
mod source;
mod verbs;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::json::{self, Object};
use places::{Access, Places};

words! {
    /// The members of `hazards`.
    pub(super) Kind {
        Destructive = "destructive",
        Privilege = "privilege",
        Credentials = "credentials",
        ForcePush = "force_push",
        Egress = "egress",
        Release = "release",
        Outside = "outside",
        Opaque = "opaque",
        Tampering = "tampering",
    }
}

pub(super) const KINDS: &str =
    "destructive privilege credentials force_push egress release outside opaque tampering";

/// These stand in a text for what is known only when it runs: anything, a secret, or what was downloaded or
/// decoded.
const UNKNOWN: &str = "\u{e000}";
const SECRET: &str = "\u{e001}";
const FOREIGN: &str = "\u{e002}";
const STAND_INS: [char; 3] = ['\u{e000}', '\u{e001}', '\u{e002}'];

/// How many bytes all the expansions and scripts of one call may come to.
const BUDGET_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 8;
/// What judging one path is counted as.
const PATH_BYTES: usize = 1 << 10;

/// Each hazard of one call, with the path, host or command that it is about.
#[derive(Default)]
pub(crate) struct Hazards(Vec<(Kind, String)>);

impl Hazards {
    pub(super) fn of(tool: &str, arguments: &Value, context: &Object) -> Self {
        let places = Places::of(context);
        let mut survey = Survey {
            cwd: places.start.clone(),
            places,
            found: Vec::new(),
            variables: BTreeMap::new(),
            parameters: Vec::new(),
            shifts: false,
            is_cwd_certain: false,
            started: HashSet::new(),
            written: HashMap::new(),
            depth: 0,
            budget: BUDGET_BYTES,
        };
        survey.call(tool, arguments, context);
        survey.found.sort_unstable();
        survey.found.dedup();
        Self(survey.found)
    }

    pub(super) fn subjects(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(found, _)| *found == kind).map(|(_, subject)| subject.as_str())
    }
}

/// One call while it is being read.
struct Survey {
    places: Places,
    found: Vec<(Kind, String)>,
    cwd: String,
    /// Whether the command runs only if the `cd` that led there has succeeded.
    is_cwd_certain: bool,
    /// Every value that the line may have given each variable.
    variables: BTreeMap<String, Vec<String>>,
    /// What each of `$1`, `$2` and so on may be.
    parameters: Vec<Vec<String>>,
    /// Whether the line has a `shift`, which in a loop makes `$1` each of them in turn.
    shifts: bool,
    /// What was run as a program. From `eval` or `trap`, it may be a function.
    started: HashSet<String>,
    /// What the line has put in files, which it may go on to run.
    written: HashMap<String, String>,
    depth: usize,
    budget: usize,
}

impl Survey {
    fn add(&mut self, kind: Kind, subject: &str) {
        self.found.push((kind, json::excerpt(subject).replace(STAND_INS, "…")));
    }

    fn access(&mut self, access: Access, path: &str) {
        if !self.spend(PATH_BYTES + path.len() + self.cwd.len()) {
            return;
        }
        let resolved = self.resolve(path);
        if let Some(kind) = self.places.judge(access, &resolved) {
            self.add(kind, &resolved);
        }
    }

    fn resolve(&self, path: &str) -> String {
        self.places.resolve(&self.cwd, path)
    }

    fn enter(&mut self, folder: &str) {
        self.is_cwd_certain |= folder.starts_with('/');
        self.cwd = self.resolve(folder);
    }

    /// Runs `read` on what may not be a command at all, and keeps only the kinds that are `wanted`.
    fn keeping(&mut self, wanted: impl Fn(Kind) -> bool, read: impl FnOnce(&mut Self)) {
        let (before, cwd) = (self.found.len(), self.cwd.clone());
        read(self);
        let added = self.found.split_off(before);
        self.found.extend(added.into_iter().filter(|(kind, _)| wanted(*kind) || self.budget == 0));
        self.cwd = cwd;
    }

    fn deeper<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            self.add(Kind::Opaque, "it nests deeper than 8 levels");
            return T::default();
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    /// Whether there is still room for so many bytes. What there is no room for counts as opaque.
    fn spend(&mut self, bytes: usize) -> bool {
        let had_room = self.budget > 0;
        self.budget = self.budget.saturating_sub(bytes + 16);
        if had_room && self.budget == 0 {
            self.add(Kind::Opaque, "it expands to more than can be followed");
        }
        self.budget > 0
    }
}

/// Whether a variable, key or search of this name is about a secret.
fn names_secret(name: &str) -> bool {
    let words = toolbooth_detect::words::of_identifier(name);
    let has = |list| words.iter().any(|word| toolbooth_detect::words::is_one_of(word, list));
    name.ends_with("DATABASE_URL")
        || has("key apikey token secret secrets password pgpassword passwd pass credential credentials dsn")
            && !has("file path dir id name max limit count public")
}

fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}
