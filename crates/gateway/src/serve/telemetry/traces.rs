//! A span for each verdict, in the caller's trace, exported over OTLP/HTTP.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use opentelemetry::trace::{
    Span, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState, Tracer,
    TracerProvider,
};
use opentelemetry::{Context, KeyValue};
use opentelemetry_http::{HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use toolbooth::{Event, Observed, ReasonCode};

use crate::serve::service::describe;

const EXPORT_PATIENCE: Duration = Duration::from_secs(10);

pub(in crate::serve) struct Traces {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Traces {
    /// `url` takes the spans. Headers, sampling and the resource follow the usual `OTEL_…` variables.
    pub(in crate::serve) fn new(url: &str, http: reqwest::Client) -> Result<Self, String> {
        let client = Client { http, runtime: tokio::runtime::Handle::current() };
        let exporter =
            SpanExporter::builder().with_http().with_endpoint(url).with_http_client(client).build();
        let exporter = exporter.map_err(|cause| format!("cannot export traces: {cause}"))?;
        let is_named = std::env::var_os("OTEL_SERVICE_NAME").is_some()
            || std::env::var("OTEL_RESOURCE_ATTRIBUTES").is_ok_and(|all| all.contains("service.name="));
        let resource = Resource::builder()
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
            .with_attributes((!is_named).then(|| KeyValue::new("service.name", "toolbooth")));
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build();
        Ok(Self { tracer: provider.tracer("toolbooth"), provider })
    }

    pub(super) fn record(&self, kind: &'static str, tool: Option<&str>, observed: &Observed<'_>) {
        let Observed { event, verdict, took, .. } = observed;
        let end = SystemTime::now();
        let mut span = self
            .tracer
            .span_builder(format!("check {kind}"))
            .with_kind(SpanKind::Server)
            .with_start_time(end.checked_sub(*took).unwrap_or(end))
            .start_with_context(&self.tracer, &event.and_then(parent).unwrap_or_default());
        if !span.is_recording() {
            return;
        }
        let attributes = [
            ("gen_ai.tool.name", tool),
            ("toolbooth.verdict.id", Some(&verdict.id)),
            ("toolbooth.decision", Some(verdict.decision.as_str())),
            ("toolbooth.reason_code", Some(verdict.reason_code.as_str())),
            ("toolbooth.rule", verdict.policy_rule_cited.as_deref()),
            ("toolbooth.approval_id", verdict.approval_id.as_deref()),
            ("toolbooth.policy.version", Some(&verdict.policy_version)),
            ("toolbooth.policy.digest", Some(&verdict.policy_digest)),
        ];
        span.set_attributes(
            attributes.into_iter().filter_map(|(key, text)| Some(KeyValue::new(key, text?.to_owned()))),
        );
        // A denial is the gate at work, not a fault.
        if verdict.reason_code == ReasonCode::GuardUnavailable {
            span.set_attribute(KeyValue::new("error.type", verdict.reason_code.as_str()));
            span.set_status(Status::error(""));
        }
        span.end_with_timestamp(end);
    }

    /// Exports what is left. It blocks.
    pub(in crate::serve) fn finish(&self) {
        if self.provider.shutdown_with_timeout(Duration::from_secs(2)).is_err() {
            tracing::warn!("the last spans were not exported");
        }
    }
}

/// The trace, parent and flags of a `trace_id` that is a W3C `traceparent` or a bare id. A span can join a trace
/// only under a parent, so half of a bare id stands in for one.
pub(super) fn trace_of(event: &Event) -> Option<(&str, &str, &str)> {
    let text = event.trace_id.as_deref()?;
    if crate::serve::identity::is_traceparent(text) {
        return Some((text.get(3..35)?, text.get(36..52)?, text.get(53..)?));
    }
    let is_bare = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_bare.then_some((text, text.get(16..)?, "01"))
}

fn parent(event: &Event) -> Option<Context> {
    let (trace, span, flags) = trace_of(event)?;
    let (trace, span) = (TraceId::from_hex(trace).ok()?, SpanId::from_hex(span).ok()?);
    let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?);
    Some(Context::new().with_remote_span_context(SpanContext::new(
        trace,
        span,
        flags,
        true,
        TraceState::NONE,
    )))
}

/// The exporter has a thread of its own, where the service's client cannot run.
#[derive(Debug)]
struct Client {
    http: reqwest::Client,
    runtime: tokio::runtime::Handle,
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let request = reqwest::RequestBuilder::from_parts(self.http.clone(), request.try_into()?);
        let sent = self.runtime.spawn(async { request.timeout(EXPORT_PATIENCE).send().await }).await?;
        let sent =
            sent.map_err(describe).inspect_err(|cause| tracing::warn!(cause, "cannot export spans"))?;
        if !sent.status().is_success() {
            tracing::warn!(cause = %sent.status(), "cannot export spans");
        }
        let mut response = Response::new(Bytes::new());
        (*response.status_mut(), *response.headers_mut()) = (sent.status(), sent.headers().clone());
        Ok(response)
    }
}
