//! The answer of the agent's own user, where a rule says `by: user`.

use toolbooth_engine::Principal;
use toolbooth_engine::review::{Answer, Ticket};
use toolbooth_store::Error;

use crate::Booth;

impl Booth {
    /// Takes, on the record, the user's answer to a held call whose verdict has `user_may_confirm`. After a yes
    /// the same call passes once. After a no it is `human_denied` for a minute, and then held anew.
    ///
    /// # Errors
    /// If the ticket needs a reviewer, is another principal's or is closed, or the store does not answer.
    pub fn confirm(&self, approval_id: &str, user: &Principal, approves: bool) -> Result<Ticket, Error> {
        self.store().answer(approval_id, Answer { approves, by_user: true, ..Answer::deny(user.id()) })
    }
}
