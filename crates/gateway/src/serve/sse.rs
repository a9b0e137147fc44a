//! Server-sent events, read from an upstream and written to a client.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
pub use sse_stream::{Error, Sse};

/// Well under the idle time after which proxies and SDKs give up.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// The events in a stream of bytes. It ends after an error, such as an event of over `max_event_bytes`. That
/// is counted in whole chunks, so one chunk more may be read.
pub fn read<E>(
    bytes: impl Stream<Item = Result<Bytes, E>>,
    max_event_bytes: usize,
) -> impl Stream<Item = Result<Sse, Error>>
where
    E: Into<Box<dyn std::error::Error + Send + Sync>>,
{
    let since_event = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&since_event);
    let bounded = bytes.map(move |chunk| {
        let chunk = chunk.map_err(std::io::Error::other)?;
        if counted.fetch_add(chunk.len(), Ordering::Relaxed) > max_event_bytes {
            return Err(std::io::Error::other(format!("an event is larger than {max_event_bytes} bytes")));
        }
        Ok(chunk)
    });
    sse_stream::SseByteStream::new(bounded).inspect(move |_| since_event.store(0, Ordering::Relaxed))
}

/// A reply that sends each event as it comes, and a comment whenever there has been none for a while.
pub fn respond(events: impl Stream<Item = Sse> + Send + 'static) -> Response {
    let chunks = stream::unfold(Box::pin(events), |mut events| async {
        let chunk = match tokio::time::timeout(KEEP_ALIVE, events.next()).await {
            Ok(event) => event?.encode(),
            Err(_) => Ok(Bytes::from_static(b":\n\n")),
        };
        Some((chunk, events))
    });
    let headers =
        [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(chunks)).into_response()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn events(text: &'static str, most: usize) -> Vec<Result<Sse, Error>> {
        let chunks =
            text.as_bytes().chunks(3).map(|chunk| Ok::<_, std::io::Error>(Bytes::from_static(chunk)));
        read(stream::iter(chunks), most).collect().now_or_never().unwrap()
    }

    #[test]
    fn the_bound_is_on_each_event() {
        let read = events("data: one\n\ndata: two\r\n\r\ndata: a much longer third\n\ndata: four\n\n", 15);
        let data: Vec<_> = read.iter().map(|event| event.as_ref().ok()?.data.as_deref()).collect();
        assert_eq!(data, [Some("one"), Some("two"), None]);
    }
}
