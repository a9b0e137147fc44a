//! Roles, with what they inherit worked out.

use std::collections::{BTreeMap, BTreeSet};

use super::diagnostic::Diagnostic;
use super::document::At;
use super::file::RoleFile;
use crate::Level;

/// A set of levels.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Clearance(u8);

impl Clearance {
    pub(crate) fn of(levels: &[Level]) -> Self {
        levels.iter().copied().fold(Self::default(), Self::with)
    }

    pub(crate) fn allows(self, level: Level) -> bool {
        level == Level::Public || self.0 & (1 << level as u8) != 0
    }

    fn with(self, level: Level) -> Self {
        Self(self.0 | 1 << level as u8)
    }
}

#[derive(Default)]
pub(crate) struct Role {
    pub(crate) clearance: Clearance,
    /// Its own name and those of all that it inherits from.
    pub(crate) lineage: BTreeSet<String>,
}

impl Role {
    /// What a principal has whose role the policy does not know.
    pub(crate) fn none() -> &'static Self {
        static NONE: Role = Role { clearance: Clearance(0), lineage: BTreeSet::new() };
        &NONE
    }
}

pub(crate) enum Roles {
    Implicit(Role),
    Named(BTreeMap<String, Role>),
}

impl Roles {
    pub(super) fn load(
        written: Option<&BTreeMap<String, Option<RoleFile>>>,
        at: At<'_>,
        problems: &mut Vec<Diagnostic>,
    ) -> Self {
        let Some(written) = written else {
            return Self::Implicit(Role {
                clearance: Clearance::default().with(Level::Pii),
                ..Role::default()
            });
        };
        if written.is_empty() {
            problems
                .push(at.name().error("there are no roles, so nobody is let in").help("leave `roles` out"));
        }
        let mut roles = BTreeMap::new();
        for (name, file) in written {
            let inherits = at.key(name).key("inherits");
            for (index, parent) in file.iter().flat_map(|file| &file.inherits).enumerate() {
                if !written.contains_key(parent) {
                    let unknown = inherits.index(index).place().error(format!("unknown role `{parent}`"));
                    problems.push(unknown.suggest(parent, written.keys().map(String::as_str)));
                }
            }
            let mut role = Role::default();
            let mut pending = vec![name];
            while let Some(next) = pending.pop() {
                let is_new = role.lineage.insert(next.clone());
                let Some(file) = written.get(next).and_then(Option::as_ref).filter(|_| is_new) else {
                    continue;
                };
                if file.inherits.contains(name) {
                    let cycle = inherits.name().error(format!("the role `{name}` inherits from itself"));
                    problems.push(cycle.help(format!("take `{name}` out of what `{next}` inherits")));
                }
                role.clearance = file.clearance.iter().copied().fold(role.clearance, Clearance::with);
                pending.extend(&file.inherits);
            }
            roles.insert(name.clone(), role);
        }
        Self::Named(roles)
    }

    pub(crate) fn get(&self, name: Option<&str>) -> Option<&Role> {
        match self {
            Self::Implicit(role) => Some(role),
            Self::Named(roles) => roles.get(name?),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.named().into_iter().flat_map(|roles| roles.keys().map(String::as_str))
    }

    pub(super) fn named(&self) -> Option<&BTreeMap<String, Role>> {
        match self {
            Self::Implicit(_) => None,
            Self::Named(roles) => Some(roles),
        }
    }
}
