//! Reading a `postgres://` URL, and the TLS that it asks for.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Error;

/// The URL's own parameters follow these, and so win. A silent server is given up after 15 s.
const DEFAULTS: &str = "application_name=toolbooth&connect_timeout=5&keepalives_idle=5&keepalives_interval=5&keepalives_retries=2";

#[derive(Clone)]
pub(crate) struct Url {
    first: Server,
    fallbacks: Vec<Server>,
    root_certificates: Option<PathBuf>,
    certificate: Option<PathBuf>,
    private_key: Option<PathBuf>,
}

/// One host of a URL. The client could try them all, but would wait for ever on one that accepts and says nothing.
#[derive(Clone)]
pub(super) struct Server(pub(super) Config);

/// The parts of `SCHEME://CREDENTIALS@HOSTS/DATABASE?PAIRS`, still percent-encoded.
struct Parts<'a> {
    /// With their `@`.
    credentials: &'a str,
    hosts: &'a str,
    /// With its `/`.
    database: &'a str,
    pairs: Vec<(&'a str, &'a str)>,
}

impl Url {
    /// No error quotes the URL, which can hold a password.
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let mut parts = Parts::of(url)?;
        let (mode, root) = (parts.take("sslmode"), parts.take("sslrootcert"));
        let [certificate, private_key] =
            ["sslcert", "sslkey"].map(|name| parts.take(name).map(PathBuf::from));
        if certificate.is_some() != private_key.is_some() {
            return Err(invalid("`sslcert` and `sslkey` go together"));
        }
        let mut configs = parts.configs()?;
        let is_local = configs.iter().all(|config| {
            config.get_hosts().iter().all(is_this_machine)
                && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
        });
        let mode = match mode.as_deref() {
            None if is_local && root.is_none() => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("prefer" | "allow") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err(invalid("`sslmode` is one of disable, prefer, require and verify-full")),
        };
        for config in &mut configs {
            // PostgreSQL has no TLS on a socket file, and libpq ignores the mode there.
            let is_socket = config.get_hosts().iter().any(|host| !matches!(host, Host::Tcp(_)));
            config.ssl_mode(if is_socket && config.get_hostaddrs().is_empty() {
                SslMode::Disable
            } else {
                mode
            });
            if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
                config.host("localhost");
            }
            if let Some(password) =
                std::env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none())
            {
                config.password(password);
            }
        }
        let mut servers = configs.into_iter().map(Server);
        Ok(Self {
            first: servers.next().ok_or_else(|| invalid("it names no host"))?,
            fallbacks: servers.collect(),
            root_certificates: root.filter(|root| root != "system").map(PathBuf::from),
            certificate,
            private_key,
        })
    }

    /// In the order in which they are tried.
    pub(super) fn servers(&self) -> impl Iterator<Item = &Server> {
        [&self.first].into_iter().chain(&self.fallbacks)
    }

    /// The database's name, as a file can bear it.
    pub(crate) fn file_name(&self) -> String {
        let Server(config) = &self.first;
        safe(config.get_dbname().or(config.get_user()).unwrap_or("toolbooth")) + ".postgres"
    }

    /// The first server, as a folder can bear its name.
    pub(crate) fn folder_name(&self) -> String {
        safe(&self.first.address())
    }

    /// Wherever TLS is used, the server's certificate and name are checked.
    pub(super) fn tls(&self) -> Result<MakeRustlsConnect, Error> {
        let unreadable = |path: &PathBuf| {
            let path = path.clone();
            move |cause| Error::File { path, cause: std::io::Error::other(cause) }
        };
        let read = |path: &PathBuf| {
            CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .map_err(unreadable(path))
        };
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(match &self.root_certificates {
            _ if self.servers().all(|server| server.0.get_ssl_mode() == SslMode::Disable) => Vec::new(),
            Some(path) => read(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        let failed = |error: rustls::Error| Error::Postgres(format!("TLS: {error}"));
        let builder = rustls::ClientConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ));
        let builder =
            builder.with_safe_default_protocol_versions().map_err(failed)?.with_root_certificates(roots);
        let mut config = match self.certificate.as_ref().zip(self.private_key.as_ref()) {
            Some((certificate, key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(unreadable(key))?;
                builder.with_client_auth_cert(read(certificate)?, key).map_err(failed)?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

impl<'a> Parts<'a> {
    fn of(url: &'a str) -> Result<Self, Error> {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        // A password may hold a `?` or a `/`. With both before an `@`, that is in a parameter.
        let is_parameter = |before: &str| before.split_once('/').is_some_and(|(_, path)| path.contains('?'));
        let end = rest.split_once('@').filter(|(before, _)| !is_parameter(before));
        let (credentials, rest) = rest.split_at(end.map_or(0, |(before, _)| before.len() + 1));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = place.split_at(place.find('/').unwrap_or(place.len()));
        let pairs: Option<Vec<_>> =
            query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=')).collect();
        // Else the end of a password would be taken for a name, and shown in errors.
        if place.contains('@')
            || query.split('&').any(|pair| pair.split('=').take(1).any(|name| name.contains('@')))
        {
            return Err(invalid("percent-encode the signs in its password and names, such as `@` as %40"));
        }
        Ok(Self {
            credentials,
            hosts,
            database,
            pairs: pairs.ok_or_else(|| invalid("a parameter has no value"))?,
        })
    }

    /// Takes a parameter out, so that the client does not see it.
    fn take(&mut self, name: &str) -> Option<String> {
        let (_, value) = self.pairs.extract_if(.., |(key, _)| *key == name).last()?;
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    /// One for each host, unless parameters say how the hosts go together.
    fn configs(&self) -> Result<Vec<Config>, Error> {
        let Self { credentials, hosts, database, pairs } = self;
        // A standby would be kept for as long as it answers, and can record nothing.
        let mut query =
            DEFAULTS.to_owned() + if hosts.contains(',') { "&target_session_attrs=read-write" } else { "" };
        for pair in pairs {
            query += &match pair {
                ("target_session_attrs", "primary") => "&target_session_attrs=read-write".to_owned(),
                // The client takes the first `@` of a URL for the end of its credentials.
                (key, value) => format!("&{key}={}", value.replace('@', "%40")),
            };
        }
        let are_joined =
            pairs.iter().any(|(key, _)| ["host", "hostaddr", "port", "load_balance_hosts"].contains(key));
        let parse = |host| {
            let config = format!("postgres://{credentials}{host}{database}?{query}").parse();
            config.map_err(|error| invalid(&super::describe(&error)))
        };
        hosts.split(|c| c == ',' && !are_joined).map(parse).collect()
    }
}

impl Server {
    fn address(&self) -> String {
        let host = match self.0.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => self.0.get_hostaddrs().first().map(IpAddr::to_string).unwrap_or_default(),
        };
        format!("{host}:{}", self.0.get_ports().first().unwrap_or(&5432))
    }
}

impl std::fmt::Display for Server {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "postgres://{}/{}", self.address(), self.0.get_dbname().unwrap_or_default())
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.first.fmt(formatter)
    }
}

fn invalid(cause: &str) -> Error {
    Error::BadRequest(format!("the store's URL is not understood: {cause}"))
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

fn safe(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_")
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::TargetSessionAttrs;

    use super::*;

    #[test]
    fn tls_is_the_default_for_another_machine() {
        for (url, mode) in [
            ("postgres://u:p@db.example/gate", SslMode::Require),
            ("postgres://u:p@localhost,db.example/gate", SslMode::Require),
            ("postgres://localhost/gate?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://db.example/gate?sslmode=disable", SslMode::Disable),
            ("postgres://localhost/gate?sslrootcert=system", SslMode::Require),
            ("postgres://%2Frun%2Fpostgresql/gate?sslmode=require", SslMode::Disable),
            ("postgresql://u:p?q@127.0.0.1:5433/gate", SslMode::Disable),
            ("postgres://[::1]/gate?sslmode=verify-full&sslrootcert=/a%20b.pem", SslMode::Require),
        ] {
            assert!(
                Url::parse(url).unwrap().servers().all(|server| server.0.get_ssl_mode() == mode),
                "{url}"
            );
        }
    }

    #[test]
    fn the_password_is_read_wherever_it_stands_and_is_never_shown() {
        for (url, password) in [
            ("u:hunter2@db/gate", "hunter2"),
            ("u:a/b+c=@db/gate", "a/b+c="),
            ("u:a?b%40c@db/gate", "a?b@c"),
            ("db/gate?user=u&password=a@b", "a@b"),
        ] {
            let url = Url::parse(&format!("postgres://{url}")).unwrap();
            assert_eq!(url.first.0.get_password(), Some(password.as_bytes()));
            assert_eq!(url.to_string(), "postgres://db:5432/gate");
        }
        for bad in [
            "hunter2@db:port/gate",
            "hunter2@db/gate?sslmode=hunter2",
            "hunter2@db/gate?colour=red",
            "a@hunter2@db/gate",
            "a@hunter2/b@db/gate",
            "a/b?hunter2@db/gate?sslmode=require",
        ] {
            let error = Url::parse(&format!("postgres://u:{bad}")).err().unwrap().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn the_urls_own_parameters_win() {
        let url = Url::parse("postgres://db/gate?keepalives_idle=60&target_session_attrs=primary").unwrap();
        let Server(config) = url.first;
        assert_eq!(config.get_keepalives_idle().as_secs(), 60);
        assert_eq!(config.get_target_session_attrs(), TargetSessionAttrs::ReadWrite);
    }
}
