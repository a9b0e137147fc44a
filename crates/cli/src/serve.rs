//! `toolbooth serve`

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde_json::json;
use toolbooth::Booth;
use toolbooth::policy::Period;
use toolbooth_gateway::serve::{
    self, Destination, Oidc, PolicyFile, Scope, Server, Settings, StartError, Tls,
};

use crate::logs;
use crate::options::Options;
use crate::output::{self, Exit, Usage};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  toolbooth keys create shop --scope backend
  toolbooth serve --policy toolbooth.yaml --listen 127.0.0.1:8484")]
pub(crate) struct Arguments {
    #[command(flatten)]
    listening: Listening,
    #[command(flatten)]
    console: crate::console::Arguments,
    #[command(flatten)]
    tokens: Tokens,
    #[command(flatten)]
    models: crate::models::Arguments,
    #[command(flatten)]
    telling: Telling,
    #[command(flatten)]
    mcp: crate::mcp::Served,
    #[command(flatten)]
    logs: logs::Arguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Listening")]
struct Listening {
    /// HOST:PORT, or a port on loopback. With port 0 the system picks one
    #[arg(long, env = "TOOLBOOTH_LISTEN", value_name = "ADDRESS", value_parser = address)]
    #[arg(default_value_t = Settings::default().listen)]
    listen: SocketAddr,
    /// Where clients and reviewers reach the service, if through a proxy
    #[arg(long, env = "TOOLBOOTH_PUBLIC_URL", value_name = "URL", value_parser = web_address)]
    public_url: Option<String>,
    /// Serve HTTPS with this certificate chain, in PEM
    #[arg(long, env = "TOOLBOOTH_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "TOOLBOOTH_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The size of the largest request body
    #[arg(long, value_name = "BYTES", default_value_t = Settings::default().max_body_bytes)]
    max_body: usize,
    /// How many connections are served at once. Further ones wait
    #[arg(long, value_name = "N", default_value = "10000")]
    max_connections: NonZeroUsize,
    /// How many requests one key may send in a second. Further ones get 429
    #[arg(long, value_name = "N", default_value = "200000")]
    max_key_rate: NonZeroUsize,
    /// How many requests one key may have in progress [default: three quarters of --max-connections]
    #[arg(long, value_name = "N")]
    max_key_requests: Option<NonZeroUsize>,
    /// How long requests in progress may take after SIGTERM or Ctrl-C
    #[arg(long, value_name = "DURATION", default_value = "25s")]
    drain: Period,
}

#[derive(clap::Args)]
#[command(next_help_heading = "OpenID Connect")]
struct Tokens {
    /// Also take bearer tokens of this provider
    #[arg(long, env = "TOOLBOOTH_OIDC_ISSUER", value_name = "URL", requires = "oidc_audience")]
    oidc_issuer: Option<String>,
    /// What a token's `aud` must hold
    #[arg(long, env = "TOOLBOOTH_OIDC_AUDIENCE", value_name = "TEXT", requires = "oidc_issuer")]
    oidc_audience: Option<String>,
    /// The provider's keys [default: found by discovery]
    #[arg(long, value_name = "URL", requires = "oidc_issuer")]
    oidc_jwks_url: Option<String>,
    /// The claim that names the holder. Any claim can be a dotted path
    #[arg(long, value_name = "CLAIM", default_value = "sub")]
    oidc_name_claim: String,
    /// The claim with the holder's role or roles
    #[arg(long, value_name = "CLAIM", default_value = "role")]
    oidc_role_claim: String,
    /// The claim with the holder's scopes or groups
    #[arg(long, value_name = "CLAIM", default_value = "scope")]
    oidc_scope_claim: String,
    /// Which value of that claim gives which scope; the first that fits counts [default: toolbooth:SCOPE=SCOPE]
    #[arg(long, value_name = "VALUE=SCOPE", value_parser = scope_of_value, requires = "oidc_issuer")]
    oidc_scope: Vec<(String, Scope)>,
    /// A claim that becomes an attribute of the principal
    #[arg(long, value_name = "CLAIM", requires = "oidc_issuer")]
    oidc_attribute: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Notifications and traces")]
struct Telling {
    /// Announce new tickets here, as signed Standard Webhooks
    #[arg(long, env = "TOOLBOOTH_WEBHOOK_URL", hide_env_values = true, value_name = "URL")]
    #[arg(requires = "webhook_secret")]
    webhook_url: Vec<String>,
    /// The `whsec_…` secret that signs them; while it is being replaced, both with a space between
    #[arg(long, env = "TOOLBOOTH_WEBHOOK_SECRET", hide_env_values = true, value_name = "SECRET")]
    webhook_secret: Option<String>,
    /// Announce new tickets to this incoming webhook of Slack
    #[arg(long, env = "TOOLBOOTH_SLACK_URL", hide_env_values = true, value_name = "URL")]
    slack_url: Vec<String>,
    /// Send a span for each verdict to this OTLP/HTTP collector, such as http://localhost:4318
    #[arg(long, env = "OTEL_EXPORTER_OTLP_ENDPOINT", hide_env_values = true, value_name = "URL")]
    otlp_endpoint: Option<String>,
}

pub(crate) fn run(arguments: &Arguments, options: &Options) -> anyhow::Result<Exit> {
    let _logs = logs::start(&arguments.logs);
    let (file, policy) = PolicyFile::open(options.policy_path(), options.shadow())?;
    let booth = Booth::new(policy, options.open_store()?);
    let settings = Settings {
        policy_file: Some(file),
        oidc: arguments.tokens.oidc(),
        destinations: arguments.telling.destinations().map_err(Usage)?,
        traces_url: arguments.telling.traces_url(),
        ..arguments.listening.settings()
    };
    // A store may block while it closes, so it outlives the runtime's tasks.
    let _store = booth.clone();
    let runtime = serve::runtime()?;
    let served = runtime.block_on(async {
        let mut server = Server::bind(booth, settings).await.map_err(|error| match error {
            StartError::Setting(cause) => Usage(cause).into(),
            fault => anyhow::Error::from(fault),
        })?;
        let greeting = crate::console::mount(&mut server, &arguments.console).await?;
        crate::models::mount(&mut server, &arguments.models)?;
        let mcp = arguments.mcp.endpoint(server.service())?;
        mcp.iter().for_each(|endpoint| server.mount(endpoint.router()));
        output::say(
            options.json,
            &json!({ "listening": server.url() }),
            format!("listening on {}", server.url()),
        )?;
        greeting.into_iter().for_each(|greeting| greeting.say(options.json));
        server.run().await;
        if let Some(endpoint) = mcp {
            endpoint.close().await;
        }
        Ok(Exit::Success)
    });
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    served
}

impl Listening {
    fn settings(&self) -> Settings {
        let tls = self.tls_cert.clone().zip(self.tls_key.clone());
        Settings {
            listen: self.listen,
            public_url: self.public_url.clone(),
            tls: tls.map(|(certificate, key)| Tls { certificate, key }),
            max_body_bytes: self.max_body,
            max_connections: self.max_connections.get(),
            max_key_rate: self.max_key_rate.get(),
            max_key_requests: self.max_key_requests.map(NonZeroUsize::get),
            drain: self.drain.0.unsigned_abs(),
            ..Settings::default()
        }
    }
}

impl Tokens {
    fn oidc(&self) -> Option<Oidc> {
        Some(Oidc {
            issuer: self.oidc_issuer.clone()?,
            audience: self.oidc_audience.clone()?,
            jwks_url: self.oidc_jwks_url.clone(),
            name_claim: self.oidc_name_claim.clone(),
            role_claim: self.oidc_role_claim.clone(),
            scope_claim: self.oidc_scope_claim.clone(),
            scopes: self.oidc_scope.clone(),
            attributes: self.oidc_attribute.clone(),
        })
    }
}

impl Telling {
    fn destinations(&self) -> Result<Vec<Destination>, String> {
        let secret = self.webhook_secret.as_deref().unwrap_or_default();
        // A compose file leaves a variable empty that it has no value for.
        let is_given = |url: &&String| !url.is_empty();
        let webhooks = self.webhook_url.iter().filter(is_given).map(|url| Destination::webhook(url, secret));
        webhooks.chain(self.slack_url.iter().filter(is_given).map(|url| Destination::slack(url))).collect()
    }

    /// The variables mean what they do to any OpenTelemetry SDK.
    fn traces_url(&self) -> Option<String> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let is = |name, word| variable(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
        let base = self.otlp_endpoint.as_deref().filter(|url| !url.is_empty());
        let base = base.map(|url| url.trim_end_matches('/').trim_end_matches("/v1/traces"));
        variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
            .or_else(|| Some(format!("{}/v1/traces", base?)))
            .filter(|_| !is("OTEL_SDK_DISABLED", "true") && !is("OTEL_TRACES_EXPORTER", "none"))
    }
}

fn web_address(text: &str) -> Result<String, &'static str> {
    let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://")).unwrap_or_default();
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"<>|?#".contains(&byte);
    if !rest.is_empty() && rest.bytes().all(is_plain) {
        Ok(text.to_owned())
    } else {
        Err("expected https://HOST")
    }
}

fn scope_of_value(text: &str) -> Result<(String, Scope), String> {
    let (value, scope) = text.rsplit_once('=').ok_or("expected VALUE=SCOPE")?;
    Ok((value.to_owned(), scope.parse()?))
}

pub(crate) fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().map_err(|cause| format!("expected HOST:PORT ({cause})"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the host has no address".to_owned())
}
