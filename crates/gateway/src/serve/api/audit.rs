//! Searching, exporting and verifying the log.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::Uri;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use toolbooth::policy::Period;
use toolbooth::store::{self, Action, Filter, Kind, Record};
use toolbooth::{Booth, Decision, ReasonCode};
use utoipa::{IntoParams, ToSchema};

use super::view::{Revealing, View};
use super::{Id, Query, Reply, page_size, queries, reply, schemas};
use crate::serve::spreadsheet::{Listed, write_csv};
use crate::serve::{ApiError, Identity, Permission, Service};

const CHUNK_BYTES: usize = 64 << 10;
/// A client that stops reading must not keep a read of the store open.
const READER_PATIENCE: Duration = Duration::from_secs(60);

/// Each export or verification reads the whole log, and takes a core while it does.
static WHOLE_READS: Semaphore = Semaphore::const_new(2);

#[derive(Default, PartialEq, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Conditions {
    session: Option<String>,
    /// The principal's id.
    principal: Option<String>,
    tool: Option<String>,
    #[param(value_type = Option<schemas::Decision>)]
    decision: Option<Decision>,
    #[param(value_type = Option<String>)]
    reason_code: Option<ReasonCode>,
    /// The rule that was cited.
    rule: Option<String>,
    #[param(value_type = Option<schemas::EventType>)]
    r#type: Option<String>,
    /// `decision`, `review`, `session_cleared`, `erasure`, `gap`, `recovery` or `admin`.
    #[param(value_type = Option<String>)]
    kind: Option<Kind>,
    /// The action of an `admin` record, such as `key_created`.
    action: Option<String>,
    /// A time, a date, or how long ago, such as `24h`.
    since: Option<String>,
    /// Likewise: the first moment that is too late.
    until: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The size of the page. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next` of the page before.
    after: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Exporting {
    /// Default: `jsonl`.
    #[param(inline)]
    format: Option<Format>,
    /// Add what events and verdicts said to `jsonl`. It needs clearance for every level.
    reveal: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Jsonl,
    Csv,
}

#[derive(Serialize, ToSchema)]
struct Records {
    /// Newest first, without what their events said.
    #[schema(value_type = Vec<schemas::Record>)]
    records: Vec<Listed>,
    /// The `after` of the next page, if there is one.
    next: Option<String>,
}

#[derive(Serialize)]
struct Whole {
    #[serde(flatten)]
    record: Listed,
    linked: Vec<Record>,
}

#[derive(Serialize, ToSchema)]
struct Verification {
    ok: bool,
    /// What is wrong with the log.
    error: Option<String>,
    /// What `audit verify` prints.
    #[serde(flatten)]
    #[schema(ignore, value_type = Value)]
    verified: Option<store::Verified>,
}

/// Search the log
///
/// Scopes: auditor, admin.
#[utoipa::path(get, path = "/v1/audit", tag = "audit", params(Conditions, Paging),
    responses((status = 200, description = "A page of records", body = Records)))]
pub(super) async fn search_audit(
    State(service): State<Service>,
    Auditor(identity): Auditor,
    uri: Uri,
) -> Reply {
    let (conditions, paging) = queries::<Conditions, Paging>(&uri)?;
    let filter = Filter { limit: Some(page_size(paging.limit)?), ..conditions.filter()? };
    let view = View::new(&service, identity, None)?;
    let search = move |booth: &Booth| {
        let (page, masks) = (booth.store().search(&filter, paging.after.as_deref())?, view.masks(booth));
        let records = page
            .records
            .into_iter()
            .map(|(record, outcome)| Listed { record: masks.record(record), outcome });
        reply(&Records { records: records.collect(), next: page.next })
    };
    service.blocking(search).await?
}

/// Read a record whole
///
/// With its event and verdict, and the records that are `linked` to it. Scopes: auditor, admin.
#[utoipa::path(get, path = "/v1/audit/{id}", tag = "audit", params(("id" = String, Path), Revealing),
    responses((status = 200, description = "The record", body = schemas::Record)))]
pub(super) async fn get_record(
    State(service): State<Service>,
    Auditor(identity): Auditor,
    Id(id): Id,
    Query(revealing): Query<Revealing>,
) -> Reply {
    let view = View::new(&service, identity, revealing.reveal)?;
    let read = move |booth: &Booth| {
        let (record, outcome, linked) = booth.store().record(&id)?;
        view.note(booth, Some(&record.header.id))?;
        let masks = view.masks_for(booth, &record)?;
        let linked = linked.into_iter().map(|record| masks.record(record)).collect();
        reply(&Whole { record: Listed { record: masks.record(record), outcome }, linked })
    };
    service.blocking(read).await?
}

/// Export the log
///
/// `jsonl` is the whole log, which `audit verify` checks; `csv` takes the conditions. Either names principals and
/// sessions as they are, and is recorded. Scopes: auditor, admin.
#[utoipa::path(get, path = "/v1/audit/export", tag = "audit", params(Exporting, Conditions),
    responses((status = 200, description = "The export. It breaks off if the log does not verify",
        content((String = "application/jsonl"), (String = "text/csv")))))]
pub(super) async fn export_audit(
    State(service): State<Service>,
    Auditor(identity): Auditor,
    uri: Uri,
) -> Reply {
    let (conditions, exporting) = queries::<Conditions, Exporting>(&uri)?;
    let (format, view) =
        (exporting.format.unwrap_or(Format::Jsonl), View::new(&service, identity, exporting.reveal)?);
    let with_detail = view.is_whole()?;
    match format {
        Format::Jsonl if conditions != Conditions::default() => {
            return Err(ApiError::bad_request("only the whole log verifies; use `format=csv` for a part"));
        }
        Format::Csv if with_detail => return Err(ApiError::bad_request("CSV never holds what events said")),
        Format::Jsonl | Format::Csv => {}
    }
    let (filter, turn) = (conditions.filter()?, WHOLE_READS.acquire().await);
    let (chunks, mut received) = mpsc::channel(4);
    let (booth, pipe) = (service.booth(), Pipe { chunks: chunks.clone(), runtime: Handle::current() });
    let export = move || {
        let (_turn, store, mut out) = (turn, booth.store(), BufWriter::with_capacity(CHUNK_BYTES, pipe));
        view.note(&booth, None)?;
        store.log(Action::new("exported").by(&view.identity.name).note("format", json!(format)))?;
        match format {
            Format::Jsonl => store.export(&mut out, with_detail)?,
            Format::Csv => write_csv(store, &filter, &mut out)?,
        }
        Ok::<_, store::Error>(out.flush()?)
    };
    tokio::spawn(async move {
        let exported = tokio::task::spawn_blocking(export)
            .await
            .unwrap_or_else(|cause| Err(io::Error::other(cause).into()));
        if let Some(cause) = exported.err().filter(|_| !chunks.is_closed()) {
            // The client may go even now.
            let _ = chunks.send(Err(ApiError::from(cause))).await;
        }
    });
    let first = received.recv().await.transpose()?;
    let body = stream::iter(first.map(Ok)).chain(stream::poll_fn(move |context| received.poll_recv(context)));
    let (kind, file) = match format {
        Format::Jsonl => ("application/jsonl", "attachment; filename=audit.jsonl"),
        Format::Csv => ("text/csv; charset=utf-8", "attachment; filename=audit.csv"),
    };
    Ok(([("content-type", kind), ("content-disposition", file)], Body::from_stream(body)).into_response())
}

/// Verify the log
///
/// It reads every record. Scopes: auditor, admin.
#[utoipa::path(get, path = "/v1/audit/verify", tag = "audit",
    responses((status = 200, description = "Whether it is what was signed", body = Verification)))]
pub(super) async fn verify_audit(State(service): State<Service>, _: Auditor) -> Reply {
    let turn = WHOLE_READS.acquire().await;
    reply(&match service.blocking(move |booth| (booth.store().verify(), turn)).await?.0 {
        Ok(verified) => Verification { ok: true, error: None, verified: Some(verified) },
        Err(cause @ (store::Error::Tampered(_) | store::Error::RolledBack(_))) => {
            Verification { ok: false, error: Some(cause.to_string()), verified: None }
        }
        Err(cause) => return Err(cause.into()),
    })
}

/// Someone who may read the log.
pub(super) struct Auditor(Identity);

impl FromRequestParts<Service> for Auditor {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> Result<Self, ApiError> {
        let identity = Identity::from_headers(service, &parts.headers).await?;
        identity.require(Permission::ReadAudit).map(|()| Self(identity))
    }
}

impl Conditions {
    fn filter(self) -> Result<Filter, ApiError> {
        let Self {
            session,
            principal,
            tool,
            decision,
            reason_code,
            rule,
            r#type,
            kind,
            action,
            since,
            until,
        } = self;
        let read =
            |text: Option<String>| text.map(|text| moment(&text)).transpose().map_err(ApiError::bad_request);
        Ok(Filter {
            session,
            principal,
            tool,
            decision,
            reason_code,
            rule,
            event_type: r#type.map(|word| word.to_lowercase()),
            kind,
            action,
            since: read(since)?,
            until: read(until)?,
            ..Filter::default()
        })
    }
}

fn moment(text: &str) -> Result<Timestamp, String> {
    let ago = |Period(length)| Timestamp::now().checked_sub(length).unwrap_or(Timestamp::MIN);
    let time = text
        .parse()
        .or_else(|_| format!("{text}T00:00:00Z").parse())
        .ok()
        .or_else(|| text.parse().ok().map(ago));
    time.ok_or_else(|| format!("`{text:.64}` is not like 2027-01-04T09:00:00Z, 2027-01-04 or 24h"))
}

/// Hands what a blocking thread writes to a reply's body.
struct Pipe {
    chunks: mpsc::Sender<Result<Bytes, ApiError>>,
    runtime: Handle,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sending = self.chunks.send_timeout(Ok(Bytes::copy_from_slice(bytes)), READER_PATIENCE);
        self.runtime
            .block_on(sending)
            .map(|()| bytes.len())
            .map_err(|_| io::Error::other("the client stopped reading"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
