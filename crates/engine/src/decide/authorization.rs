//! A call through the authorization gate alone, with no state and no record.

use jiff::Timestamp;

use super::{Attempt, Case, Moment};
use crate::gates::authorize;
use crate::judge::Opinion;
use crate::review::Ticket;
use crate::state::{Row, Snapshot, Stored, Unavailable};
use crate::{Body, Decision, Event, InvalidEvent, Policy};

impl Policy {
    /// What the roles, the schema and the rules say of a call, were it the first of its session. It serves to
    /// tell in advance what is worth proposing. It is no leave to run anything: no other gate is asked.
    ///
    /// # Errors
    /// If the event is not a call, or is past a limit.
    pub fn authorization(&self, event: &Event, now: Timestamp) -> Result<Decision, InvalidEvent> {
        event.check()?;
        let Body::Call(call) = &event.body else {
            return Err(InvalidEvent("only a call can be authorized".into()));
        };
        let Some(plan) = self.plan(&call.tool) else { return Ok(Decision::Denied) };
        let opinion = Opinion::default();
        let mut case = Case::open(self, event, "", &NoState, &opinion, Moment { id: "", now });
        let attempt = Attempt::new(&mut case, &call.tool, &plan, &call.arguments);
        authorize::check(&mut case, &attempt);
        Ok(case.decision())
    }
}

struct NoState;

impl Snapshot for NoState {
    fn read(&self, _: &Row) -> Result<Stored, Unavailable> {
        Ok(Stored::Absent)
    }

    fn ticket(&self, _: &str) -> Result<Option<Ticket>, Unavailable> {
        Ok(None)
    }

    /// Nothing is stored, so nothing needs a name.
    fn pseudonym(&self, _: &str) -> u128 {
        0
    }
}
