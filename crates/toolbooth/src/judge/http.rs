//! Sending a request to the judge's server, and again where its failure says that it will pass.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use toolbooth_engine::judge::{Api, Judge};
use ureq::http::HeaderMap;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};

const MAX_RESPONSE_BYTES: u64 = 4 << 20;
const ANTHROPIC_VERSION: &str = "2023-06-01";
/// Before each retry, unless the server asks for another pause. The providers' SDKs do the same.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(1)];

pub(super) struct Http(ureq::Agent);

/// A status and a body, or why there is none.
pub(super) type Response = Result<(u16, String), String>;

/// Whether a request is worth sending again.
enum Again {
    No,
    Soon,
    After(Duration),
}

impl Http {
    pub(super) fn new() -> Self {
        let tls = TlsConfig::builder().root_certs(own_roots().unwrap_or(RootCerts::WebPki)).build();
        // A redirect would carry the case to a server that the policy does not name.
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
        Self(config.tls_config(tls).build().into())
    }

    /// Gives up once `judge.timeout` has passed since `started`.
    pub(super) fn post(&self, judge: &Judge, body: &str, started: Instant) -> Response {
        let (time_left, mut pauses) =
            (|| judge.timeout.saturating_sub(started.elapsed()), PAUSES.into_iter());
        loop {
            let (response, again) = self.post_once(judge, body, time_left())?;
            let pause = pauses.next().and_then(|usual| match again {
                Again::No => None,
                Again::Soon => Some(usual),
                Again::After(asked) => Some(asked),
            });
            match pause.filter(|pause| *pause < time_left()) {
                Some(pause) => std::thread::sleep(pause),
                None => return response,
            }
        }
    }

    fn post_once(&self, judge: &Judge, body: &str, time_left: Duration) -> Result<(Response, Again), String> {
        let mut request = self.0.post(url(judge)).content_type("application/json");
        if judge.api == Api::Anthropic {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
        }
        if let Some(name) = &judge.api_key_env {
            let key =
                std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))?;
            request = match judge.api {
                Api::Anthropic => request.header("x-api-key", key.trim()),
                Api::OpenAi | Api::OpenAiResponses => {
                    request.header("authorization", format!("Bearer {}", key.trim()))
                }
            };
        }
        let send = || {
            let mut response = request.config().timeout_global(Some(time_left)).build().send(body)?;
            let text = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_string()?;
            let status = response.status().as_u16();
            Ok((Ok((status, text)), again(status, response.headers())))
        };
        send().or_else(|error: ureq::Error| match error {
            ureq::Error::Timeout(_) => Err(format!("it took longer than {:?}", judge.timeout)),
            // A server may close an idle connection just as it is used again.
            ureq::Error::Io(cause) if is_cut(cause.kind()) => Ok((Err(cause.to_string()), Again::Soon)),
            other => Err(other.to_string()),
        })
    }
}

fn url(judge: &Judge) -> String {
    let path = match judge.api {
        Api::OpenAi => "/chat/completions",
        Api::OpenAiResponses => "/responses",
        Api::Anthropic if judge.url.ends_with("/v1") => "/messages",
        Api::Anthropic => "/v1/messages",
    };
    format!("{}{path}", judge.url.strip_suffix(path).unwrap_or(&judge.url))
}

fn again(status: u16, headers: &HeaderMap) -> Again {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if !matches!(status, 408 | 409 | 429 | 500..) || text("x-should-retry") == Some("false") {
        return Again::No;
    }
    let asked = |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    asked("retry-after-ms", 0.001).or_else(|| asked("retry-after", 1.0)).map_or(Again::Soon, Again::After)
}

fn is_cut(kind: ErrorKind) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(kind, BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
}

/// The public roots and those of `SSL_CERT_FILE`, for a server with a certificate from the organisation's own authority.
fn own_roots() -> Option<RootCerts> {
    let pem = std::fs::read(std::env::var_os("SSL_CERT_FILE")?).ok()?;
    let certificate = |item| if let PemItem::Certificate(each) = item { Some(each) } else { None };
    let own = ureq::tls::parse_pem(&pem).map_while(Result::ok).filter_map(certificate);
    let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|root| Certificate::from_der(root));
    Some(own.chain(public).into())
}
