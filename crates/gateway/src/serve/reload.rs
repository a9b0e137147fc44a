//! Following the policy's files. A new policy takes over whole, or not at all.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::Notify;
use toolbooth::store::Action;
use toolbooth::{LoadError, Policy};

use super::Service;

/// Asking also works on network volumes, and where a link is swapped, as Kubernetes does.
const POLL: Duration = Duration::from_millis(200);

/// A policy file, and the state in which it and the files that it names were last read.
#[derive(Clone)]
pub struct PolicyFile {
    path: PathBuf,
    shadow: Option<PathBuf>,
    read: Vec<(PathBuf, Stamp)>,
}

/// How the policy in force stands to its files.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct PolicyState {
    /// When it came into force.
    #[schema(value_type = String, format = DateTime)]
    pub loaded_at: Timestamp,
    /// Why the files as they are now do not load, if they do not.
    #[schema(required)]
    pub error: Option<String>,
}

/// What changes when a file does. A file that cannot be seen has none.
type Stamp = Option<(u64, Option<SystemTime>, [i64; 3])>;

impl PolicyFile {
    /// Loads the policy at `path`, with a shadow policy if there is one.
    ///
    /// # Errors
    /// If the policy does not load. A shadow that does not is left out.
    pub fn open(path: &Path, shadow: Option<&Path>) -> Result<(Self, Policy), LoadError> {
        let mut file = Self { path: path.to_owned(), shadow: shadow.map(Path::to_owned), read: Vec::new() };
        file.load().map(|policy| (file, policy))
    }

    fn load(&mut self) -> Result<Policy, LoadError> {
        let read = RefCell::new(Vec::new());
        let load = |path| {
            toolbooth::load_policy_noting(path, &|file| {
                read.borrow_mut().push((file.to_owned(), stamp(file)))
            })
        };
        let loaded = load(&self.path).map(|policy| match self.shadow.as_deref().map(load) {
            Some(Ok(shadow)) => policy.with_shadow(&shadow),
            // It must not keep a change of the enforcing policy from coming into force.
            Some(Err(cause)) => {
                tracing::warn!(%cause, "the shadow policy does not load, and is left out");
                policy
            }
            None => policy,
        });
        self.read = read.into_inner();
        loaded
    }

    fn stamps_now(&self) -> Vec<Stamp> {
        self.read.iter().map(|(path, _)| stamp(path)).collect()
    }

    fn was_read_at(&self, stamps: &[Stamp]) -> bool {
        self.read.iter().map(|(_, stamp)| stamp).eq(stamps)
    }

    /// The outcome of loading, if that is due. The first half of a file can be a valid policy that lacks its
    /// deny rules, so files must have been at rest since the last look, and stay so while they are read.
    fn poll(&mut self, last_look: &mut Vec<Stamp>, is_forced: bool) -> Option<Result<Policy, LoadError>> {
        let before = std::mem::replace(last_look, self.stamps_now());
        if !is_forced && (self.was_read_at(last_look) || before != *last_look) {
            return None;
        }
        let mut next = self.clone();
        let loaded = next.load();
        let is_steady = self.stamps_now() == *last_look && next.was_read_at(&next.stamps_now());
        is_steady.then(|| {
            *self = next;
            loaded
        })
    }
}

/// Reloads whenever the files change, or `asked` is notified.
pub(super) async fn follow(service: Service, mut file: PolicyFile, asked: Arc<Notify>) {
    let mut last_look = file.stamps_now();
    loop {
        let is_forced = tokio::time::timeout(POLL, asked.notified()).await.is_ok();
        let (mut next, mut look, service) = (file.clone(), last_look.clone(), service.clone());
        let polled = tokio::task::spawn_blocking(move || {
            if let Some(loaded) = next.poll(&mut look, is_forced) {
                install(&service, loaded);
            }
            (next, look)
        });
        if let Ok(state) = polled.await {
            (file, last_look) = state;
        }
    }
}

fn install(service: &Service, loaded: Result<Policy, LoadError>) {
    let (booth, shared) = (service.booth(), &service.shared);
    shared.telemetry.metrics.count_reload(loaded.is_ok());
    let (state, action) = match loaded {
        Ok(policy) => {
            let (version, digest) = (policy.version().to_owned(), policy.digest().to_owned());
            shared.booth.store(Arc::new(booth.with_policy(policy)));
            tracing::info!(version, digest, "the policy was reloaded");
            let action = Action::new("policy_reloaded").note("version", version).note("digest", digest);
            (PolicyState { loaded_at: Timestamp::now(), error: None }, action)
        }
        Err(cause) => {
            let (cause, digest) = (cause.to_string(), booth.policy().digest());
            tracing::error!(cause, digest, "the policy does not load, so the last good one stays in force");
            let action = Action::new("policy_refused").note("error", cause.clone());
            (PolicyState { error: Some(cause), ..service.policy_state() }, action)
        }
    };
    shared.policy_state.store(Arc::new(state));
    if let Err(cause) = booth.store().log(action) {
        tracing::error!(%cause, "the reload could not be recorded");
    }
}

fn stamp(path: &Path) -> Stamp {
    let about = std::fs::metadata(path).ok()?;
    // A copy can keep both its length and its time.
    #[cfg(unix)]
    let node = {
        use std::os::unix::fs::MetadataExt;
        [about.ino().cast_signed(), about.ctime(), about.ctime_nsec()]
    };
    #[cfg(not(unix))]
    let node = [0; 3];
    Some((about.len(), about.modified().ok(), node))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_not_read_while_it_is_being_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("toolbooth.yaml");
        let write =
            |rules: &str| std::fs::write(&path, format!("tools: {{ a: {{}} }}\nrules:{rules}")).unwrap();
        write(" []");
        let (mut file, _) = PolicyFile::open(&path, None).unwrap();
        let mut look = file.stamps_now();
        let mut rules = || file.poll(&mut look, false).map(|loaded| loaded.unwrap().counts().rules);
        assert_eq!(rules(), None);
        write("\n- { id: yes-a, action: allow, tools: [a] }");
        assert_eq!(rules(), None);
        write("\n- { id: yes-a, action: allow, tools: [a] }\n- { id: no-a, action: deny, tools: [a] }");
        assert_eq!([rules(), rules(), rules()], [None, Some(2), None]);
    }
}
