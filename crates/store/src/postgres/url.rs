//! Reading a `postgres://` URL, and the TLS that it asks for.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Url {
    pub(super) config: Config,
    root_certificates: Option<PathBuf>,
    certificate: Option<PathBuf>,
    private_key: Option<PathBuf>,
}

impl Url {
    /// No error quotes the URL, which can hold a password.
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let invalid =
            |cause: String| Error::BadRequest(format!("the store's URL is not understood: {cause}"));
        let after_password =
            url.find('@').filter(|at| url.split_at(*at).0.matches('/').count() == 2).unwrap_or(0);
        let query = url.match_indices('?').map(|(at, _)| at).find(|at| *at >= after_password);
        let (base, query) = url.split_at(query.unwrap_or(url.len()));
        let mut pairs: Vec<&str> =
            query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()).collect();
        let mut take = |name: &str| {
            let pair = pairs.extract_if(.., |pair| pair.split('=').next() == Some(name)).last()?;
            Some(percent_decode_str(pair.split_once('=')?.1).decode_utf8_lossy().into_owned())
        };
        let (mode, root) = (take("sslmode"), take("sslrootcert").filter(|root| root != "system"));
        let [certificate, private_key] = ["sslcert", "sslkey"].map(|name| take(name).map(PathBuf::from));
        let mut config: Config = format!("{base}?{}", pairs.join("&"))
            .parse()
            .map_err(|error| invalid(super::describe(&error)))?;

        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host("localhost");
        }
        let is_local = config.get_hosts().iter().all(is_this_machine)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(match mode.as_deref() {
            None if is_local && root.is_none() => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("prefer" | "allow") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => {
                return Err(invalid("`sslmode` is one of disable, prefer, require and verify-full".into()));
            }
        });
        if certificate.is_some() != private_key.is_some() {
            return Err(invalid("`sslcert` and `sslkey` go together".into()));
        }
        if let Some(password) = std::env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        let name = config.get_application_name().unwrap_or("toolbooth").to_owned();
        let timeout = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        config
            .application_name(name)
            .connect_timeout(timeout)
            .keepalives_idle(KEEPALIVE)
            .keepalives_interval(KEEPALIVE);
        Ok(Self { config, root_certificates: root.map(PathBuf::from), certificate, private_key })
    }

    /// The database's name, as a file can bear it.
    pub(crate) fn file_name(&self) -> String {
        safe(self.config.get_dbname().or(self.config.get_user()).unwrap_or("toolbooth")) + ".postgres"
    }

    /// The first server, as a folder can bear its name.
    pub(crate) fn folder_name(&self) -> String {
        safe(&self.server())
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
            _ if self.config.get_ssl_mode() == SslMode::Disable => Vec::new(),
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

    fn server(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => self.config.get_hostaddrs().first().map(IpAddr::to_string).unwrap_or_default(),
        };
        format!("{host}:{}", self.config.get_ports().first().unwrap_or(&5432))
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "postgres://{}/{}", self.server(), self.config.get_dbname().unwrap_or_default())
    }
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
    use super::*;

    #[test]
    fn tls_is_the_default_for_another_machine() {
        for (url, mode) in [
            ("postgres://u:p@db.example/gate", SslMode::Require),
            ("postgres://u:p@localhost,db.example/gate", SslMode::Require),
            ("postgres://localhost/gate?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://db.example/gate?sslmode=disable", SslMode::Disable),
            ("postgresql://u:p?q@127.0.0.1:5433/gate", SslMode::Disable),
            ("postgres://[::1]/gate?sslmode=verify-full&sslrootcert=/a%20b.pem", SslMode::Require),
        ] {
            assert_eq!(Url::parse(url).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn the_password_is_never_shown() {
        assert_eq!(
            Url::parse("postgres://u:hunter2@db/gate").unwrap().to_string(),
            "postgres://db:5432/gate"
        );
        for bad in ["db:port/gate", "db/gate?sslmode=hunter2", "db/gate?colour=red"] {
            let error = Url::parse(&format!("postgres://u:hunter2@{bad}")).err().unwrap().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
