//! The state that every router shares.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::future::join;
use tokio::sync::{Mutex, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use toolbooth::review::{Status, Ticket};
use toolbooth::store::{self, Change, Watch};
use toolbooth::{Body, Booth, Event, Submitted, Verdict};

use super::allowance::Allowances;
use super::authenticate::KeyCache;
use super::oidc::Provider;
use super::telemetry::{Metrics, Telemetry, Traces};
use super::{ApiError, PolicyState, Settings, StartError};

/// The detectors read this much in about the time that a change of threads would take.
pub(super) const SMALL_BYTES: usize = 8 << 10;
/// Any change wakes every waiter to read its ticket. This keeps those reads to 2,000 a second.
const PAUSE_FOR_EACH_WAITER: Duration = Duration::from_micros(500);
const HEALTH_PATIENCE: Duration = Duration::from_secs(5);

/// The booth in force, and what serving it takes. Clones are cheap, and share it.
#[derive(Clone)]
pub struct Service {
    pub(super) shared: Arc<Shared>,
}

pub(super) struct Shared {
    pub(super) booth: ArcSwap<Booth>,
    pub(super) policy_state: ArcSwap<PolicyState>,
    pub(super) keys: Arc<KeyCache>,
    pub(super) allowances: Allowances,
    /// Keeps masks from confirming a guess.
    pub(super) mask_key: [u8; 32],
    pub(super) provider: Option<Provider>,
    pub(super) telemetry: Arc<Telemetry>,
    /// The size of all the request bodies that are held.
    pub(super) body_bytes: Arc<AtomicUsize>,
    max_body_bytes: usize,
    public_url: String,
    http: reqwest::Client,
    stopping: CancellationToken,
    ticket_changes: watch::Receiver<u64>,
    /// Whoever waits for a ticket holds a clone, so that they can be counted.
    waiters: Arc<()>,
    /// Held while the store is asked how it is.
    asking: Arc<Mutex<()>>,
    _watch: Watch,
}

/// A client for every request that toolbooth makes. It follows no redirect, which could carry a credential or
/// a call elsewhere, and has no limit on a reply's time, since streams are long.
///
/// # Errors
/// If TLS cannot be set up.
pub fn http_client() -> reqwest::Result<reqwest::Client> {
    let builder = || {
        reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .user_agent(concat!("toolbooth/", env!("CARGO_PKG_VERSION")))
    };
    // A bare container has no root certificates, and may need none.
    builder().build().or_else(|_| builder().tls_certs_only([]).build())
}

impl Service {
    pub(super) fn new(booth: Booth, settings: &Settings, public_url: String) -> Result<Self, StartError> {
        let http = http_client().map_err(std::io::Error::other)?;
        let traces = settings.traces_url.as_deref().map(|url| Traces::new(url, http.clone()));
        let traces = traces.transpose().map_err(StartError::Setting)?;
        let telemetry = Arc::new(Telemetry { metrics: Metrics::new(), traces });
        let observer = Arc::clone(&telemetry);
        let booth = booth.with_observer(move |observed| observer.observe(observed));
        let (keys, (changed, ticket_changes)) = (Arc::new(KeyCache::new()), watch::channel(0));
        let cache = Arc::clone(&keys);
        let watch = booth.store().watch(move |change| match change {
            Change::Tickets => changed.send_modify(|count| *count += 1),
            Change::Documents => cache.note_change(),
        });
        let shared = Shared {
            booth: ArcSwap::from_pointee(booth),
            policy_state: ArcSwap::from_pointee(PolicyState {
                loaded_at: jiff::Timestamp::now(),
                error: None,
            }),
            keys,
            allowances: Allowances::new(settings.max_key_rate, settings.max_key_requests()),
            mask_key: crate::random::bytes()?,
            provider: settings.oidc.clone().map(Provider::new).transpose().map_err(StartError::Setting)?,
            telemetry,
            body_bytes: Arc::default(),
            max_body_bytes: settings.max_body_bytes,
            public_url,
            http,
            stopping: CancellationToken::new(),
            ticket_changes,
            waiters: Arc::default(),
            asking: Arc::default(),
            _watch: watch,
        };
        Ok(Self { shared: Arc::new(shared) })
    }

    /// The booth of the policy that is in force now.
    pub fn booth(&self) -> Arc<Booth> {
        self.shared.booth.load_full()
    }

    /// When that policy came into force, and whether its files have since stopped loading.
    pub fn policy_state(&self) -> PolicyState {
        PolicyState::clone(&self.shared.policy_state.load())
    }

    /// Runs work that waits for the store, or takes long, on a thread that may.
    ///
    /// # Errors
    /// If it panics.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Booth) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let booth = self.booth();
        let done = tokio::task::spawn_blocking(move || work(&booth)).await;
        done.map_err(|_| ApiError::unavailable("the work could not be finished"))
    }

    /// Judges events in order and with one write to disk, which no thread waits for. There is a verdict for each.
    pub async fn check(&self, booth: &Booth, events: Vec<Event>) -> Vec<Verdict> {
        let size = events.iter().map(size_of_text).sum();
        self.check_submitted(booth, events.into_iter().map(Submitted::from).collect(), size).await
    }

    /// The ticket once it is no longer pending, or else when `patience` or the service ends.
    ///
    /// # Errors
    /// If there is no such ticket, or the store does not answer.
    pub async fn wait_for_ticket(&self, id: &str, patience: Duration) -> Result<Ticket, ApiError> {
        let (start, mut changes) = (Instant::now(), self.ticket_changes());
        let waiters = Arc::clone(&self.shared.waiters);
        loop {
            let id = id.to_owned();
            let ticket = self.blocking(move |booth| booth.store().ticket(&id)).await??;
            let left = patience.saturating_sub(start.elapsed());
            if ticket.status != Status::Pending || left.is_zero() || self.stopping().is_cancelled() {
                return Ok(ticket);
            }
            // Nothing is written when a ticket lapses.
            let lapse =
                ticket.expires_at.map(|time| time.duration_since(jiff::Timestamp::now()).unsigned_abs());
            let change = tokio::time::timeout(lapse.map_or(left, |lapse| lapse.min(left)), changes.changed());
            let pause =
                PAUSE_FOR_EACH_WAITER * u32::try_from(Arc::strong_count(&waiters)).unwrap_or(u32::MAX);
            self.stopping().run_until_cancelled(join(change, tokio::time::sleep(pause.min(left)))).await;
        }
    }

    /// Changes whenever a ticket is opened or answered, in any process.
    pub fn ticket_changes(&self) -> watch::Receiver<u64> {
        let mut changes = self.shared.ticket_changes.clone();
        changes.mark_unchanged();
        changes
    }

    /// The client for outgoing requests.
    pub fn http(&self) -> &reqwest::Client {
        &self.shared.http
    }

    /// Cancelled when the service starts to drain.
    pub fn stopping(&self) -> &CancellationToken {
        &self.shared.stopping
    }

    /// Where clients reach the service, without a closing slash.
    pub fn public_url(&self) -> &str {
        &self.shared.public_url
    }

    /// Whether the tokens of an identity provider are taken beside keys.
    pub fn takes_tokens(&self) -> bool {
        self.shared.provider.is_some()
    }

    /// The size of the largest request body.
    pub fn max_body_bytes(&self) -> usize {
        self.shared.max_body_bytes
    }

    /// Anyone can cause this question, and a store that hangs must not gather a thread for each time.
    pub(super) async fn store_health(&self) -> Result<store::Health, ApiError> {
        let ask = async {
            let turn = Arc::clone(&self.shared.asking).lock_owned().await;
            Ok(self.blocking(move |booth| (booth.store().health(), turn)).await?.0?)
        };
        let answer = tokio::time::timeout(HEALTH_PATIENCE, ask).await;
        answer.map_err(|_| ApiError::unavailable("the store did not answer"))?
    }

    /// `size` is about how many bytes the detectors have to read.
    pub(super) async fn check_submitted(
        &self,
        booth: &Booth,
        events: Vec<Submitted>,
        size: usize,
    ) -> Vec<Verdict> {
        let (count, (sender, receiver)) = (events.len(), oneshot::channel());
        // Nobody listens if the caller has hung up. The verdicts stand all the same.
        let done = move |verdicts| drop(sender.send(verdicts));
        if size <= SMALL_BYTES && !booth.policy().has_classifier() {
            booth.check_later(events, done);
        } else {
            let booth = booth.clone();
            tokio::task::spawn_blocking(move || booth.check_later(events, done));
        }
        let mut verdicts: Vec<Verdict> = receiver.await.unwrap_or_default();
        verdicts.resize_with(count, || booth.unanswered());
        verdicts
    }
}

/// Why a request failed, without its URL, which can hold a secret.
pub(crate) fn describe(failure: reqwest::Error) -> String {
    let failure = failure.without_url();
    let causes = std::iter::successors(Some(&failure as &dyn std::error::Error), |cause| cause.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn size_of_text(event: &Event) -> usize {
    let of = |value| toolbooth::json::scalars(value).iter().map(|text| text.len() + 8).sum::<usize>();
    match &event.body {
        Body::Input(input) if input.select || input.tools.is_some() => SMALL_BYTES + 1,
        Body::Input(input) => input.text.len(),
        Body::Call(call) => of(&call.arguments),
        Body::Result(result) => result.attachments.iter().chain([&result.content]).map(of).sum(),
        Body::Reply(reply) => reply.text.len(),
    }
}
