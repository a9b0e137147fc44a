//! Downloads a model's files into the cache that Python's `huggingface_hub` uses.
//!
//! There, `refs/main` names a commit, `snapshots/<commit>` holds its files, and `.no_exist/<commit>` records
//! the files that it lacks. A model that was loaded once is loaded again without any request.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};

use crate::Error;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_DESCRIPTION_BYTES: u64 = 16 << 20;

/// One commit of one model.
pub struct Repository {
    client: Client,
    folder: PathBuf,
    commit: String,
}

impl Repository {
    /// `environment` looks up an environment variable.
    pub fn open(model: &str, environment: &dyn Fn(&str) -> Option<String>) -> Result<Self, Error> {
        if !is_model_name(model) {
            return Err(Error::NotFound(model.into()));
        }
        let variable = |name: &str| environment(name).filter(|value| !value.is_empty());
        let path = |name: &str| variable(name).map(PathBuf::from);
        let home = path("HF_HOME").or_else(|| {
            let caches = path("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
            Some(caches.join("huggingface"))
        });
        let client = Client {
            model: model.into(),
            agent: agent(),
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into()),
            token: variable("HF_TOKEN").or_else(|| fs::read_to_string(home.as_ref()?.join("token")).ok()),
            offline: ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]
                .into_iter()
                .filter_map(variable)
                .any(|value| matches!(value.to_lowercase().as_str(), "1" | "on" | "yes" | "true")),
        };
        let cache = path("HF_HUB_CACHE").or_else(|| Some(home?.join("hub")));
        let cache = cache.ok_or_else(|| client.error("there is no cache folder; set HF_HOME"))?;
        let folder = cache.join(format!("models--{}", model.replace('/', "--")));

        let reference = folder.join("refs").join("main");
        let commit = match fs::read_to_string(&reference) {
            Ok(commit) if is_commit(commit.trim()) => commit.trim().to_owned(),
            _ => {
                let commit = client.newest_commit()?;
                store(&reference, commit.as_bytes()).map_err(|error| Error::file(&reference, error))?;
                commit
            }
        };
        Ok(Self { client, folder, commit })
    }

    /// The file's place in the cache, or `None` if the model lacks it or, offline, the cache does.
    pub fn get(&self, file: &str) -> Result<Option<PathBuf>, Error> {
        let within = |part: &str| self.folder.join(part).join(&self.commit).join(file);
        let (path, absence) = (within("snapshots"), within(".no_exist"));
        if path.is_file() {
            return Ok(Some(path));
        }
        if self.client.offline || absence.is_file() {
            return Ok(None);
        }
        match self.client.fetch(&format!("{}/resolve/{}/{file}", self.client.model, self.commit))? {
            Some(body) => match store(&path, body) {
                Ok(()) => Ok(Some(path)),
                Err(error) => Err(self.client.error(format!("downloading {}: {error}", path.display()))),
            },
            None => {
                // The record only saves a request, so a read-only cache is no reason to fail.
                store(&absence, io::empty()).ok();
                Ok(None)
            }
        }
    }

    pub fn describe(&self) -> String {
        let what =
            if self.client.offline { "offline mode is on, and the cached copy of" } else { "the model" };
        format!("{what} `{}`", self.client.model)
    }
}

struct Client {
    model: String,
    agent: ureq::Agent,
    endpoint: String,
    token: Option<String>,
    offline: bool,
}

impl Client {
    fn newest_commit(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Description {
            sha: String,
        }
        if self.offline {
            return Err(self.error("it is not in the cache, and offline mode is on"));
        }
        let body = self.fetch(&format!("api/models/{}/revision/main", self.model))?;
        let body = body.ok_or_else(|| self.error("there is no such model, nor a folder of that name"))?;
        match serde_json::from_reader(io::BufReader::new(body.take(MAX_DESCRIPTION_BYTES))) {
            // The commit becomes part of a path.
            Ok(Description { sha }) if is_commit(&sha) => Ok(sha),
            _ => Err(self.error("the answer names no commit")),
        }
    }

    /// The body, or `None` if there is no such thing.
    fn fetch(&self, path: &str) -> Result<Option<impl Read + use<>>, Error> {
        let mut request = self.agent.get(format!("{}/{path}", self.endpoint.trim_end_matches('/')));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        match request.call() {
            Ok(response) => Ok(Some(response.into_body().into_reader())),
            Err(ureq::Error::StatusCode(404)) => Ok(None),
            Err(ureq::Error::StatusCode(status @ (401 | 403))) => Err(self.error(format!(
                "access is refused ({status}); check the name, and set HF_TOKEN if the model is gated or private"
            ))),
            Err(error) => Err(self.error(error.to_string())),
        }
    }

    fn error(&self, reason: impl Into<String>) -> Error {
        Error::Hub { model: self.model.clone(), reason: reason.into() }
    }
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder()
        // Company mirrors and proxies have certificates that only the system's store knows.
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        // Large files are redirected to other hosts, which must not see the token.
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(SILENCE_TIMEOUT))
        .build()
        .into()
}

/// Writes all of the file or none of it, even if other processes do the same.
fn store(path: &Path, mut content: impl Read) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    // An ordinary file, since a temporary one would be unreadable to other users of the cache.
    let mut partial = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    io::copy(&mut content, &mut partial)?;
    partial.as_file().sync_all()?;
    partial.persist(path)?;
    Ok(())
}

fn is_model_name(model: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|character| character.is_ascii_alphanumeric() || "._-".contains(character))
    };
    model.splitn(2, '/').all(is_part) && !model.contains("--")
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests;
