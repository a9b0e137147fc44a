//! Being told of each verdict, for metrics and logs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbooth_engine::{Event, Verdict};
use toolbooth_store::Committed;

use crate::Booth;

/// A verdict that is about to be given.
#[non_exhaustive]
pub struct Observed<'a> {
    /// Its event, if that could be read.
    pub event: Option<&'a Event>,
    /// The verdict.
    pub verdict: &'a Verdict,
    /// How long it took to decide and record.
    pub took: Duration,
}

pub(crate) type Observer = Arc<dyn Fn(&Observed<'_>) + Send + Sync>;

impl Booth {
    /// This booth, with `observer` told of each verdict that it or a clone gives. The observer may run on the
    /// thread that writes the log, so it must be quick and must not use the store.
    #[must_use]
    pub fn with_observer(mut self, observer: impl Fn(&Observed<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }
}

pub(crate) fn tell(observer: Option<&Observer>, committed: &[Committed], start: Instant) {
    let Some(observer) = observer else { return };
    let took = start.elapsed();
    for Committed { verdict, event, .. } in committed {
        observer(&Observed { event: event.as_ref(), verdict, took });
    }
}
