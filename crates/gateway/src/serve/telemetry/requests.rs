//! Counting and logging each request by its route. Paths and queries can hold secrets, so neither is told.

use std::time::Duration;

use axum::extract::MatchedPath;
use axum::http::StatusCode;

use super::Telemetry;

impl Telemetry {
    /// `took` is the time to the head of the reply.
    pub(in crate::serve) fn note_request(
        &self,
        route: Option<&MatchedPath>,
        status: StatusCode,
        took: Duration,
    ) {
        let route = route.map_or("other", MatchedPath::as_str);
        self.metrics.count_request(route, status.as_u16(), took);
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS)
        {
            tracing::warn!(route, status = status.as_u16(), "refused a request");
        } else {
            tracing::debug!(route, status = status.as_u16(), seconds = took.as_secs_f64(), "request");
        }
    }
}
