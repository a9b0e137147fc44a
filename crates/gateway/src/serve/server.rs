//! The service from its start to its end.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use axum::Router;
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use toolbooth::{Booth, MAX_EVENT_BYTES, store};

use super::listener::{self, Listener};
use super::{Destination, Oidc, PolicyFile, Service, Tls, api, notify, reload};

const MAX_BLOCKING_THREADS: usize = 128;
const BACKLOG: u32 = 4096;

/// How to serve.
pub struct Settings {
    /// The address. With port 0 the system picks one.
    pub listen: SocketAddr,
    /// Where clients reach the service, if not at that address.
    pub public_url: Option<String>,
    /// The certificate, for HTTPS.
    pub tls: Option<Tls>,
    /// The size of the largest request body.
    pub max_body_bytes: usize,
    /// How many connections are served at once.
    pub max_connections: usize,
    /// How many requests one key or token may send in a second.
    pub max_key_rate: usize,
    /// How many it may have in progress. By default, three quarters of `max_connections`.
    pub max_key_requests: Option<usize>,
    /// How long requests in progress may take once the service is told to stop.
    pub drain: Duration,
    /// The files of the booth's policy, which is reloaded when they change.
    pub policy_file: Option<PolicyFile>,
    /// The provider whose tokens are taken beside keys.
    pub oidc: Option<Oidc>,
    /// Where new tickets are announced.
    pub destinations: Vec<Destination>,
    /// Where spans are sent, over OTLP/HTTP.
    pub traces_url: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 8484)),
            public_url: None,
            tls: None,
            max_body_bytes: MAX_EVENT_BYTES,
            max_connections: 10_000,
            max_key_rate: 200_000,
            max_key_requests: None,
            drain: Duration::from_secs(25),
            policy_file: None,
            oidc: None,
            destinations: Vec::new(),
            traces_url: None,
        }
    }
}

impl Settings {
    pub(super) fn max_key_requests(&self) -> usize {
        self.max_key_requests.unwrap_or(self.max_connections - self.max_connections / 4)
    }
}

/// Why the service does not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// A setting cannot work.
    #[error("{0}")]
    Setting(String),
    /// The address cannot be had.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    /// The store cannot be opened.
    #[error("cannot open the store: {0}")]
    Store(store::Error),
    /// The system refuses something else.
    #[error(transparent)]
    System(#[from] io::Error),
}

/// A service that has its address, and takes routers until it runs.
pub struct Server {
    service: Service,
    router: Router<Service>,
    listener: Listener,
    url: String,
    settings: Settings,
    signals: Signals,
}

/// A runtime for a [`Server`].
///
/// # Errors
/// If threads cannot be started.
pub fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .enable_all()
        .build()
}

impl Server {
    /// Opens the store and takes the address.
    ///
    /// # Errors
    /// If either fails, or a setting cannot work.
    pub async fn bind(booth: Booth, settings: Settings) -> Result<Self, StartError> {
        let tls = settings.tls.as_ref().map(Tls::load).transpose().map_err(StartError::Setting)?;
        listener::raise_file_limit();
        let socket = listen(settings.listen).map_err(|cause| StartError::Listen(settings.listen, cause))?;
        let (scheme, address) = (if tls.is_some() { "https" } else { "http" }, socket.local_addr()?);
        let url = format!("{scheme}://{address}");
        if tls.is_none() && !settings.listen.ip().is_loopback() {
            tracing::warn!("keys cross the network in the clear, unless a proxy in front adds TLS");
        }
        let destinations = settings.destinations.clone();
        let opening = tokio::task::spawn_blocking(move || {
            booth.store().ensure()?;
            destinations.iter().try_for_each(|each| notify::register(booth.store(), each)).map(|()| booth)
        });
        let booth = opening.await.map_err(io::Error::other)?.map_err(StartError::Store)?;
        let public_url = settings.public_url.clone().unwrap_or_else(|| for_links(scheme, address));
        let public_url = public_url.trim_end_matches('/').to_owned();
        let service = Service::new(booth, &settings, public_url)?;
        Ok(Self {
            router: api::router(),
            listener: Listener {
                socket,
                tls: Arc::new(ArcSwapOption::new(tls)),
                max_connections: settings.max_connections,
            },
            url,
            settings,
            signals: Signals::new()?,
            service,
        })
    }

    /// The state that its routers share.
    pub fn service(&self) -> &Service {
        &self.service
    }

    /// The address that it listens on, as a URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Adds the routes of another front. Each asks for its own [`Identity`](super::Identity).
    pub fn mount(&mut self, router: Router<Service>) {
        self.router = std::mem::take(&mut self.router).merge(router);
    }

    /// Serves until the process is told to stop, and then until the requests in progress are answered.
    pub async fn run(self) {
        let Self { service, router, listener, settings, mut signals, .. } = self;
        let (stopping, reload_asked, certificate) =
            (service.stopping(), Arc::new(Notify::new()), listener.tls.clone());
        let following = settings
            .policy_file
            .map(|file| tokio::spawn(reload::follow(service.clone(), file, reload_asked.clone())));
        let announce = |destination| tokio::spawn(notify::announce(service.clone(), destination));
        let announcing: Vec<_> = settings.destinations.into_iter().map(announce).collect();
        let obey = async {
            while stopping.run_until_cancelled(signals.next()).await == Some(Signal::Reload) {
                reload_asked.notify_one();
                match settings.tls.as_ref().map(Tls::load).transpose() {
                    Ok(renewed) => certificate.store(renewed),
                    Err(cause) => tracing::error!(cause, "the last good certificate stays in use"),
                }
            }
            stopping.cancel();
        };
        let (open, ()) = tokio::join!(listener.accept(api::finish(router, &service), &service), obey);

        tracing::info!(connections = open.len(), "draining");
        following.iter().for_each(tokio::task::JoinHandle::abort);
        let told_again = async { while signals.next().await != Signal::Stop {} };
        tokio::select! {
            _ = futures_util::future::join(open.wait(), futures_util::future::join_all(announcing)) => {}
            _ = tokio::time::timeout(settings.drain, told_again) => {
                tracing::warn!(connections = open.len(), "stopping with requests unanswered");
            }
        }
        // The service is dropped there too, since a store may block while it closes.
        let finish = move || service.shared.telemetry.traces.iter().for_each(|traces| traces.finish());
        let _ = tokio::task::spawn_blocking(finish).await;
    }
}

/// A link cannot lead to every address at once.
fn for_links(scheme: &str, address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("{scheme}://localhost:{}", address.port())
    } else {
        format!("{scheme}://{address}")
    }
}

fn listen(address: SocketAddr) -> io::Result<tokio::net::TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows it would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

#[derive(PartialEq)]
enum Signal {
    Stop,
    Reload,
}

/// They are caught from before the address is announced, so that none ends the process undrained.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 3]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::hangup())?,
        ]))
    }

    async fn next(&mut self) -> Signal {
        let [terminate, interrupt, hangup] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => Signal::Stop,
            _ = interrupt.recv() => Signal::Stop,
            _ = hangup.recv() => Signal::Reload,
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> Signal {
        self.0.recv().await;
        Signal::Stop
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn links_lead_to_an_address_that_a_browser_opens() {
        let links =
            ["0.0.0.0:1", "[::]:2", "[::1]:3"].map(|at| super::for_links("http", at.parse().unwrap()));
        assert_eq!(links, ["http://localhost:1", "http://localhost:2", "http://[::1]:3"]);
    }
}
