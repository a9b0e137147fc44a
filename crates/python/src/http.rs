//! A client for `toolbooth serve` that keeps its connections, so that the package needs no other.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use toolbooth::MAX_EVENT_BYTES;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use crate::engine::failed;

/// A verdict can hold its event's content, made longer by placeholders.
const MAX_ANSWER_BYTES: u64 = 4 * MAX_EVENT_BYTES as u64;
const MAX_IDLE_CONNECTIONS: usize = 32;

/// Sends requests with one key, and never sends one twice.
#[pyclass(frozen, module = "toolbooth._native")]
pub(crate) struct Client {
    agent: ureq::Agent,
    authorization: String,
}

#[pymethods]
impl Client {
    /// `authorities` is PEM text, to be trusted in place of the public ones. A server on this machine is never
    /// reached through the environment's proxy, which would see the key.
    #[new]
    fn new(key: &str, authorities: Option<&[u8]>, is_local: bool) -> PyResult<Self> {
        let roots = authorities.map_or(Ok(RootCerts::WebPki), roots_in)?;
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
            .max_idle_connections(MAX_IDLE_CONNECTIONS)
            .max_idle_connections_per_host(MAX_IDLE_CONNECTIONS)
            .tls_config(TlsConfig::builder().root_certs(roots).build());
        Ok(Self { agent: config.build().into(), authorization: format!("Bearer {}", key.trim()) })
    }

    /// The status and body of a POST, or of a GET if there is nothing to send.
    fn request<'py>(
        &self,
        python: Python<'py>,
        url: &str,
        body: Option<&[u8]>,
        timeout: Duration,
    ) -> PyResult<(u16, Bound<'py, PyBytes>)> {
        let exchange = || {
            let request = ureq::http::Request::builder()
                .method(if body.is_some() { "POST" } else { "GET" })
                .uri(url)
                .header("authorization", &self.authorization)
                .header("content-type", "application/json")
                .body(body.unwrap_or_default())?;
            let request = self.agent.configure_request(request).timeout_global(Some(timeout)).build();
            let mut response = self.agent.run(request)?;
            let answer = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?;
            Ok::<_, ureq::Error>((response.status().as_u16(), answer))
        };
        let (status, answer) = python.detach(exchange).map_err(failed)?;
        Ok((status, PyBytes::new(python, &answer)))
    }
}

fn roots_in(pem: &[u8]) -> PyResult<RootCerts> {
    let mut certificates = Vec::new();
    for item in ureq::tls::parse_pem(pem) {
        if let PemItem::Certificate(certificate) = item.map_err(failed)? {
            certificates.push(certificate);
        }
    }
    if certificates.is_empty() {
        return Err(failed("`ca_file` holds no PEM certificate"));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}
