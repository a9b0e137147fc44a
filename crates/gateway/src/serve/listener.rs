//! Accepting connections: bounded, over TLS or not, and drained at the end.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use prometheus_client::metrics::gauge::Gauge;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Service;

/// How long a connection may be idle, or take over a request's head. Load balancers commonly keep one for 60
/// seconds, and must be the first to close it.
const HEAD_PATIENCE: Duration = Duration::from_secs(75);
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 << 10;

/// The files of a certificate, in PEM.
#[derive(Clone, Debug)]
pub struct Tls {
    /// The chain, with the server's own certificate first.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

impl Tls {
    pub(super) fn load(&self) -> Result<Arc<rustls::ServerConfig>, String> {
        let chain = CertificateDer::pem_file_iter(&self.certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|cause| {
                format!("cannot read a certificate from {}: {cause}", self.certificate.display())
            })?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .map_err(|cause| format!("cannot read a private key from {}: {cause}", self.key.display()))?;
        let mut config = rustls::ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| format!("cannot use {} with its key: {cause}", self.certificate.display()))?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}

pub(super) struct Listener {
    pub(super) socket: TcpListener,
    /// SIGHUP replaces it.
    pub(super) tls: Arc<ArcSwapOption<rustls::ServerConfig>>,
    pub(super) max_connections: usize,
}

impl Listener {
    /// Accepts until the service stops, and returns the connections that are still open.
    pub(super) async fn accept(self, router: Router, service: &Service) -> TaskTracker {
        let (open, stopping) = (TaskTracker::new(), service.stopping());
        let room = Arc::new(Semaphore::new(self.max_connections.min(Semaphore::MAX_PERMITS)));
        // At the limit, new connections wait in the system's backlog.
        let next = || async { (Arc::clone(&room).acquire_owned().await, self.socket.accept().await) };
        while let Some((place, accepted)) = stopping.run_until_cancelled(next()).await {
            let stream = match accepted {
                Ok((stream, _)) => stream,
                Err(cause) => {
                    tracing::warn!(%cause, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            // It fails on a connection that has been reset, which then ends by itself.
            let _ = tune(&stream);
            let (router, tls, stopping) = (router.clone(), self.tls.load_full(), stopping.child_token());
            let counted = Counted::new(service.shared.telemetry.metrics.connections.clone());
            open.spawn(async move {
                let _held = (place, counted);
                let Some(tls) = tls else { return converse(stream, router, stopping).await };
                let handshake =
                    tokio::time::timeout(HANDSHAKE_PATIENCE, Box::pin(TlsAcceptor::from(tls).accept(stream)));
                if let Some(Ok(Ok(stream))) = stopping.run_until_cancelled(handshake).await {
                    Box::pin(converse(stream, router, stopping)).await;
                }
            });
        }
        open.close();
        open
    }
}

/// Lets the process have as many files open as the system allows it. The usual 1,024 are soon used up.
pub(super) fn raise_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        // Where that is refused, the limit stays as it was.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum });
    }
}

/// Sends each event of a stream at once, and has the system drop a client that is gone or takes nothing more.
fn tune(stream: &TcpStream) -> std::io::Result<()> {
    let socket = socket2::SockRef::from(stream);
    socket.set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(HEAD_PATIENCE))?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(2 * HEAD_PATIENCE))?;
    stream.set_nodelay(true)
}

/// One more on a gauge, until it is dropped.
struct Counted(Gauge);

impl Counted {
    fn new(gauge: Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    router: Router,
    stopping: CancellationToken,
) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_PATIENCE)
        .max_header_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        // A connection fails when its client hangs up, which is not news.
        let _ = connection.await;
    }
}
