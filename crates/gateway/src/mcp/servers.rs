//! Where a server is, and the `mcpServers` file that names several.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use toolbooth::json::Object;

use super::Error;

/// What stands between a server's name and its tool's, where there are several servers.
pub(super) const SEPARATOR: &str = "__";

/// An MCP server: a command to start, or a URL.
#[derive(Clone)]
pub struct Server {
    pub(super) name: String,
    pub(super) reach: Reach,
}

#[derive(Clone)]
pub(super) enum Reach {
    Command(Launch),
    Url { url: Url, headers: HeaderMap },
}

#[derive(Clone, Default)]
pub(super) struct Launch {
    pub(super) words: Vec<OsString>,
    /// Absent: it inherits ours. Otherwise it gets these, and the few that every program needs.
    pub(super) environment: Option<Vec<(String, String)>>,
    pub(super) folder: Option<PathBuf>,
}

/// One server in the file. Clients keep settings of their own there, which are passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: Object,
    cwd: Option<String>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    url: Option<String>,
    headers: Object,
    disabled: bool,
}

impl Server {
    /// A server on standard input and output, which inherits our environment.
    pub fn command(words: Vec<OsString>) -> Self {
        let mut hasher = blake3::Hasher::new();
        words.iter().for_each(|word| _ = hasher.update(word.as_encoded_bytes()).update(&[0]));
        let program = words.first().map(Path::new).and_then(Path::file_name).unwrap_or_default();
        // The arguments tell one server from another, and may hold a secret.
        let name = format!("{}-{:.8}", program.display(), hasher.finalize().to_hex().as_str());
        Self { name, reach: Reach::Command(Launch { words, ..Launch::default() }) }
    }

    /// A server on Streamable HTTP. `${NAME}` in the URL is read from the environment.
    ///
    /// # Errors
    /// If it is not an HTTP URL.
    pub fn url(url: &str) -> Result<Self, Error> {
        let parsed = Url::parse(&expand(url)?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed =
            parsed.ok_or_else(|| Error("the server's URL must start with http:// or https://".into()))?;
        let digest = blake3::hash(format!("{:?}{}", parsed.port(), parsed.path()).as_bytes()).to_hex();
        let name = format!("{}-{:.8}", parsed.host_str().unwrap_or_default(), digest.as_str());
        Ok(Self { name, reach: Reach::Url { url: parsed, headers: HeaderMap::new() } })
    }

    /// Reads `NAME=URL`, or `NAME=COMMAND` with its words quoted as for a shell.
    ///
    /// # Errors
    /// If it is neither.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (name, place) =
            text.split_once('=').ok_or_else(|| Error("expected NAME=URL or NAME=COMMAND".into()))?;
        if place.starts_with("http://") || place.starts_with("https://") {
            return Self::url(place)?.named(name);
        }
        let words = shlex::split(place).filter(|words| !words.is_empty());
        let words =
            words.ok_or_else(|| Error("the command is empty, or has a quote that is not closed".into()))?;
        let words = words.into_iter().map(OsString::from).collect();
        Self::launched(name, Launch { words, environment: Some(Vec::new()), folder: None })
    }

    /// The servers of a file in the form that MCP clients use: `{"mcpServers": {NAME: {"command": …}}}`. It may
    /// have comments.
    ///
    /// # Errors
    /// If it cannot be read, or names a variable that the environment lacks.
    pub fn all_in(path: &Path) -> Result<Vec<Self>, Error> {
        let wrong = |cause: &dyn std::fmt::Display| Error(format!("{}: {cause}", path.display()));
        let text =
            std::fs::File::open(path).and_then(|file| std::io::read_to_string(toolbooth::text_reader(file)));
        let file = crate::hooks::settings::read_strictly(&text.map_err(|cause| wrong(&cause))?)
            .map_err(|cause| wrong(&cause))?;
        let listed = file.get("mcpServers").or(file.get("servers")).and_then(|servers| servers.as_object());
        let mut servers = Vec::new();
        for (name, entry) in listed.into_iter().flatten() {
            let entry = Entry::deserialize(entry).map_err(|cause| Error(cause.to_string()));
            let server =
                entry.and_then(|entry| (!entry.disabled).then(|| entry.into_server(name)).transpose());
            servers.extend(server.map_err(|cause| wrong(&format!("the server `{name}`: {cause}")))?);
        }
        if servers.is_empty() { Err(wrong(&"`mcpServers` names no server")) } else { Ok(servers) }
    }

    /// One entry of such a file.
    ///
    /// # Errors
    /// If it is not a server, or names a variable that the environment lacks.
    pub fn of_entry(name: &str, entry: &serde_json::Value) -> Result<Self, Error> {
        Entry::deserialize(entry).map_err(|cause| Error(cause.to_string()))?.into_server(name)
    }

    /// Sets the name under which its tools are pinned, and which they start with where there are several servers.
    ///
    /// # Errors
    /// If a tool's name could not start with it.
    pub fn named(self, name: &str) -> Result<Self, Error> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        };
        if name.len() > 64 || !name.split('_').all(is_word) {
            let rule = "up to 64 letters, digits, `-` and `.`, with single `_` between them";
            return Err(Error(format!("{name:?} cannot be a server's name, which has {rule}")));
        }
        Ok(Self { name: name.to_owned(), ..self })
    }

    /// Adds a header to every request. `${NAME}` in its value is read from the environment.
    ///
    /// # Errors
    /// If it is not a header, the variable is not set, or the server is a command.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let Reach::Url { headers, .. } = &mut self.reach else {
            return Err(Error("only a server with a URL takes headers".into()));
        };
        let name =
            HeaderName::try_from(name.trim()).map_err(|_| Error("a header's name is not valid".into()))?;
        let mut value = HeaderValue::try_from(expand(value)?.trim()).map_err(|_| {
            Error(format!("the value of the header `{name}` has a character that none may have"))
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(self)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is a process of ours.
    pub fn is_command(&self) -> bool {
        matches!(self.reach, Reach::Command(_))
    }

    fn launched(name: &str, launch: Launch) -> Result<Self, Error> {
        Self { name: String::new(), reach: Reach::Command(launch) }.named(name)
    }
}

pub(super) fn check_names(servers: &[Server]) -> Result<(), Error> {
    let mut names = HashSet::new();
    match servers.iter().find(|server| !names.insert(&server.name)) {
        Some(second) => Err(Error(format!("two servers are named `{}`", second.name))),
        None if servers.is_empty() => Err(Error("there is no server".into())),
        None => Ok(()),
    }
}

impl Entry {
    fn into_server(self, name: &str) -> Result<Server, Error> {
        let texts = |members: Object| {
            let text =
                |value: serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            members.into_iter().map(move |(key, value)| (key, text(value)))
        };
        match (self.command, self.url) {
            _ if self.transport.is_some_and(|transport| transport.eq_ignore_ascii_case("sse")) => {
                Err(Error("the old HTTP+SSE transport is not supported; use its Streamable HTTP URL".into()))
            }
            (Some(program), None) => {
                let words =
                    [program].into_iter().chain(self.args).map(|word| expand(&word).map(OsString::from));
                let environment = texts(self.env).map(|(name, value)| Ok((name, expand(&value)?)));
                let launch = Launch {
                    words: words.collect::<Result<_, _>>()?,
                    environment: Some(environment.collect::<Result<_, Error>>()?),
                    folder: self.cwd.as_deref().map(expand).transpose()?.map(PathBuf::from),
                };
                Server::launched(name, launch)
            }
            (None, Some(url)) => texts(self.headers)
                .try_fold(Server::url(&url)?.named(name)?, |server, (name, value)| {
                    server.with_header(&name, &value)
                }),
            _ => Err(Error("it needs either `command` or `url`".into())),
        }
    }
}

/// `text` with each `${NAME}`, `${env:NAME}` and `${NAME:-default}` read from the environment.
fn expand(text: &str) -> Result<String, Error> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, (inside, after))) =
        rest.split_once("${").and_then(|(before, open)| Some((before, open.split_once('}')?)))
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        let value = std::env::var(name).ok().filter(|value| !value.is_empty()).or(default.map(str::to_owned));
        expanded += before;
        expanded += &value.ok_or_else(|| Error(format!("the environment variable {name} is not set")))?;
        rest = after;
    }
    Ok(expanded + rest)
}
