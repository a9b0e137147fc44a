//! The facts about this machine that rules need and the engine cannot look up: an event's `context`.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolbooth::json::{self, Object};
use toolbooth::store::Keep;
use toolbooth::{Body, Store};

use super::{Host, Request, text};

/// The kind of document that holds a session's folder, and how long that is kept.
const FOLDERS: &str = "hook-folder";
const FOLDER_LIFETIME: jiff::SignedDuration = jiff::SignedDuration::from_hours(30 * 24);

/// What the hook's process knows of itself.
#[derive(Debug, Default)]
pub struct Surroundings {
    /// The user's home folder.
    pub home: Option<PathBuf>,
    /// The folders of the project, beyond those that the host's payload names.
    pub folders: Vec<PathBuf>,
    /// The policy, the store and the program.
    pub guarded: Vec<PathBuf>,
}

impl Surroundings {
    /// `host`, `cwd`, `home`, `workspace`, `guarded`, and where they apply `links` and `permission_mode`.
    pub fn context(&self, request: &Request, store: &Store) -> Object {
        let payload = &request.rest;
        let mut roots: Vec<PathBuf> =
            payload.get("workspace_roots").into_iter().flat_map(json::scalars).map(PathBuf::from).collect();
        let cwd = text(payload, "cwd")
            .map(PathBuf::from)
            .or_else(|| roots.first().cloned())
            .or_else(|| std::env::current_dir().ok());
        // In Codex and Cursor the agent chooses each command's folder, which makes that no part of the project.
        match request.host {
            Host::Codex => roots.extend(cwd.as_deref().map(|cwd| prompt_folder(request, cwd, store))),
            _ if roots.is_empty() => roots.extend(cwd.clone()),
            _ => {}
        }
        roots.extend(self.folders.iter().cloned());
        roots.dedup();
        let workspace = roots.iter().map(|root| self.repository(root));

        let paths = ["file_path", "path", "notebook_path"]
            .into_iter()
            .filter_map(|key| text(&request.arguments, key));
        let links = paths.filter_map(|path| {
            let written = cwd.as_ref()?.join(path);
            real(&written).filter(|real| *real != written)
        });
        let lists = [
            ("workspace", with_real_paths(workspace)),
            ("guarded", with_real_paths(self.guarded.iter().map(PathBuf::as_path))),
            ("links", links.map(|path| shown(&path)).collect()),
        ];
        let mut context = Object::new();
        context.insert("host".into(), request.host.name().into());
        context.extend(cwd.as_deref().map(|cwd| ("cwd".into(), shown(cwd))));
        context.extend(self.home.as_deref().map(|home| ("home".into(), shown(home))));
        context.extend(text(payload, "permission_mode").map(|mode| ("permission_mode".into(), mode.into())));
        context.extend(
            lists
                .into_iter()
                .filter(|(_, list)| !list.is_empty())
                .map(|(key, list)| (key.into(), list.into())),
        );
        context
    }

    /// The git repository around a folder, or else the folder. One of dot files in the home folder does not count.
    fn repository<'a>(&self, folder: &'a Path) -> &'a Path {
        let is_below_home = |above: &&Path| self.home.as_ref().is_none_or(|home| !home.starts_with(above));
        folder
            .ancestors()
            .take_while(is_below_home)
            .find(|above| above.join(".git").exists())
            .unwrap_or(folder)
    }
}

/// Where the session's last prompt was given. If the store does not answer, neither will it for the verdict.
fn prompt_folder(request: &Request, cwd: &Path, store: &Store) -> PathBuf {
    let session = request.session.as_deref().unwrap_or_default();
    let known = store.document::<PathBuf>(FOLDERS, session).ok().flatten();
    if matches!(request.body, Body::Input(_)) && known.as_deref() != Some(cwd) {
        let keep = Keep { until: jiff::Timestamp::now().checked_add(FOLDER_LIFETIME).ok(), session: None };
        drop(store.put_document(FOLDERS, session, &cwd, &keep));
        return cwd.to_owned();
    }
    known.unwrap_or_else(|| cwd.to_owned())
}

/// Each path as it is written, and as it is with its symbolic links followed.
fn with_real_paths<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<Value> {
    let mut all = Vec::new();
    for path in paths.flat_map(|path| [Some(path.to_owned()), real(path)]).flatten().map(|path| shown(&path))
    {
        if !all.contains(&path) {
            all.push(path);
        }
    }
    all
}

/// A file that is yet to be made is where its folder is.
fn real(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find_map(|above| Some((above.canonicalize().ok()?, above)));
    existing.and_then(|(real, above)| {
        Some(real.components().chain(path.strip_prefix(above).ok()?.components()).collect())
    })
}

fn shown(path: &Path) -> Value {
    path.to_string_lossy().trim_start_matches(r"\\?\").into()
}
