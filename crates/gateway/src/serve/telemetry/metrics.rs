//! Prometheus metrics. Every label comes from the program or the policy, so their number is bounded.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use toolbooth::{Decision, Observed};

type Labels<const N: usize, Value = &'static str> = [(&'static str, Value); N];
type RouteAndStatus = (Labels<1, String>, Labels<1, u16>);

const BUCKETS: [f64; 13] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

pub(in crate::serve) struct Metrics {
    registry: Registry,
    verdicts: Family<Labels<3>, Counter>,
    verdict_seconds: Histogram,
    stopped: Family<Labels<2, String>, Counter>,
    flagged: Family<Labels<1>, Counter>,
    requests: Family<RouteAndStatus, Histogram, fn() -> Histogram>,
    reloads: Family<Labels<1>, Counter>,
    notifications: Family<Labels<2>, Counter>,
    is_stale: Gauge,
    is_store_up: Gauge,
    pending: Gauge,
    pub(in crate::serve) connections: Gauge,
}

impl Metrics {
    pub(in crate::serve) fn new() -> Self {
        let mut registry = Registry::with_prefix("toolbooth");
        macro_rules! metric {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, Clone::clone(&metric));
                metric
            }};
        }
        let histogram: fn() -> Histogram = || Histogram::new(BUCKETS);
        Self {
            verdicts: metric!("verdicts", "Verdicts given", Family::default()),
            verdict_seconds: metric!(
                "verdict_seconds",
                "Time from an event to its recorded verdict",
                histogram()
            ),
            stopped: metric!("rule_stops", "Events that a rule denied or held", Family::default()),
            flagged: metric!("injections", "Events that screening flagged", Family::default()),
            requests: metric!(
                "request_seconds",
                "Time to a reply's head",
                Family::new_with_constructor(histogram)
            ),
            reloads: metric!("policy_reloads", "Attempts to reload the policy", Family::default()),
            notifications: metric!("notifications", "Attempts to announce a ticket", Family::default()),
            is_stale: metric!("policy_stale", "1 while the policy's files do not load", Gauge::default()),
            is_store_up: metric!("store_up", "1 while the store answers", Gauge::default()),
            pending: metric!("pending_tickets", "Tickets that wait for a person", Gauge::default()),
            connections: metric!("connections", "Open connections", Gauge::default()),
            registry,
        }
    }

    pub(super) fn count_verdict(&self, kind: &'static str, Observed { verdict, took, .. }: &Observed<'_>) {
        let (decision, code) = (verdict.decision.as_str(), verdict.reason_code.as_str());
        self.verdicts.get_or_create(&[("type", kind), ("decision", decision), ("reason_code", code)]).inc();
        self.verdict_seconds.observe(took.as_secs_f64());
        if let Some(rule) =
            verdict.policy_rule_cited.as_ref().filter(|_| verdict.decision != Decision::Approved)
        {
            self.stopped.get_or_create(&[("rule", rule.clone()), ("decision", decision.to_owned())]).inc();
        }
        if verdict.injection_detected == Some(true) {
            self.flagged.get_or_create(&[("type", kind)]).inc();
        }
    }

    pub(super) fn count_request(&self, route: &str, status: u16, took: Duration) {
        self.requests
            .get_or_create(&([("route", route.into())], [("status", status)]))
            .observe(took.as_secs_f64());
    }

    pub(in crate::serve) fn count_reload(&self, is_loaded: bool) {
        self.reloads.get_or_create(&[("outcome", if is_loaded { "loaded" } else { "refused" })]).inc();
        self.is_stale.set((!is_loaded).into());
    }

    pub(in crate::serve) fn count_notification(&self, channel: &'static str, outcome: &'static str) {
        self.notifications.get_or_create(&[("channel", channel), ("outcome", outcome)]).inc();
    }

    /// All of them as OpenMetrics text. There is no count of pending tickets while the store is down.
    pub(in crate::serve) fn text(&self, pending: Option<u64>) -> String {
        self.is_store_up.set(pending.is_some().into());
        if let Some(pending) = pending {
            self.pending.set(pending.cast_signed());
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
