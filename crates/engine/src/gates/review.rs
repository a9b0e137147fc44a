//! The last gate: what people have said of this very event, and opening a ticket where nobody has.

use serde_json::Value;

use crate::decide::Case;
use crate::review::{Binding, Ground, Reuse, Status, Ticket, TicketKind, later};
use crate::{Decision, ReasonCode};

const MAX_TICKET_TEXT_BYTES: usize = 16 << 10;

/// An event as the queue knows it.
pub(crate) struct Submission {
    kind: TicketKind,
    binding: Binding,
    /// The ticket that still speaks for it.
    ticket: Option<Ticket>,
}

impl Submission {
    /// `payload` is what a reviewer would be approving: the arguments, text or content.
    pub(crate) fn new(case: &mut Case<'_>, kind: TicketKind, payload: &Value) -> Self {
        let (event, digest) = (case.event, case.verdict.policy_digest.as_str());
        let context =
            [Some(kind.as_str()), Some(case.owner_key), event.principal.role(), event.tool(), Some(digest)];
        let binding = Binding::new(&context, payload);
        let stands = |ticket: &Ticket| {
            let outlived_session = ticket.reuse == Reuse::Session && ticket.created_at < case.session.started;
            let is_live = matches!(ticket.status, Status::Pending | Status::Approved | Status::Denied);
            is_live && !ticket.has_lapsed(case.now) && !outlived_session
        };
        Self { kind, ticket: case.state.ticket(&binding.sent).filter(stands), binding }
    }

    /// The arguments that reviewers approved in place of those sent.
    pub(crate) fn edited_arguments(&self) -> Option<&Value> {
        self.ticket.as_ref().filter(|ticket| ticket.status == Status::Approved)?.edited_arguments.as_ref()
    }

    /// Raises again what the judge held against this very event, if it has been heard. Edited arguments are new
    /// to it.
    pub(crate) fn recall_judge(&self, case: &mut Case<'_>) -> bool {
        let Some(ticket) = self.ticket.as_ref().filter(|_| self.edited_arguments().is_none()) else {
            return false;
        };
        for Ground { code, rule, .. } in ticket.grounds.iter().filter(|ground| ground.by_judge) {
            let objection =
                case.object(*code, format!("the judge held this {} when it was first sent", self.kind));
            (objection.rule, objection.is_judges) = (rule.clone(), true);
        }
        let heard = ticket
            .rule_audit
            .iter()
            .flat_map(|audit| &audit.rules_checked)
            .filter(|check| case.prose_rules.contains(&check.rule_id));
        if let Some(audit) = &mut case.verdict.rule_audit {
            for heard in heard {
                audit
                    .rules_checked
                    .iter_mut()
                    .filter(|check| check.rule_id == heard.rule_id)
                    .for_each(|check| check.clone_from(heard));
            }
            audit.recount();
        }
        true
    }

    /// Applies what reviewers said, once every other gate has spoken.
    pub(crate) fn settle(&self, case: &mut Case<'_>, arguments: Option<&Value>, text: Option<&str>) {
        let names = |ticket: &Ticket| {
            ticket.reviews.iter().map(|review| &*review.reviewer).collect::<Vec<_>>().join(" and ")
        };
        if let Some(ticket) = self.ticket.as_ref().filter(|ticket| ticket.status == Status::Denied) {
            let reviewer = ticket.reviews.last().map_or("a reviewer", |review| &review.reviewer);
            case.object(ReasonCode::HumanDenied, format!("{reviewer} refused this {}", self.kind));
            case.verdict.approval_id = Some(ticket.id.clone());
        }
        let decision = case.decision();
        if decision == Decision::Denied {
            return;
        }
        let grounds = grounds(case);
        let reviewers_needed = case.objections.iter().map(|objection| objection.reviewers).max().unwrap_or(1);
        let covers = |ticket: &Ticket| {
            grounds.iter().all(|ground| ticket.grounds.contains(ground))
                && ticket.reviews.len() >= reviewers_needed
        };
        let is_for_user = case.objections.iter().all(|objection| objection.user_may_confirm);
        match self.ticket.clone() {
            Some(mut ticket) if ticket.status == Status::Approved && covers(&ticket) => {
                let message = ticket
                    .edited_arguments
                    .as_ref()
                    .map(|edited| what_changed(ticket.arguments.as_ref(), edited));
                case.verdict.is_edited = message.is_some();
                case.object(
                    ReasonCode::HumanApproved,
                    format!("{} approved this {}", names(&ticket), self.kind),
                )
                .message = message;
                case.verdict.approval_id = Some(ticket.id.clone());
                if ticket.reuse == Reuse::Once {
                    ticket.status = Status::Used;
                    case.tickets.push(ticket);
                }
            }
            // A call that has passed by itself must not pass again on a late approval.
            Some(ticket) if decision == Decision::Approved => {
                case.tickets.push(Ticket { status: Status::Superseded, ..ticket })
            }
            None if decision == Decision::Approved => {}
            Some(ticket) if ticket.status == Status::Pending && (ticket.user_may_confirm || !is_for_user) => {
                case.verdict.approval_id = Some(ticket.id)
            }
            earlier => {
                let mut ticket = self.open(case, text);
                ticket.arguments = arguments.cloned();
                ticket.reviewers_needed = reviewers_needed;
                ticket.user_may_confirm = is_for_user;
                ticket.expires_at = Some(later(case.now, ticket.lifetime));
                if let Some(earlier) = earlier {
                    ticket.binding = earlier.binding.clone();
                    ticket.edited_arguments.clone_from(&earlier.edited_arguments);
                    case.tickets.push(Ticket { status: Status::Superseded, ..earlier });
                }
                case.tickets.push(ticket);
            }
        }
    }

    /// Tells people of a denied input, unless they have yet to look at the same one. No answer lets it pass.
    pub(crate) fn notify(&self, case: &mut Case<'_>, text: &str, request_kind: Option<&str>) {
        if let Some(waiting) = self.ticket.as_ref().filter(|ticket| ticket.status == Status::Pending) {
            case.verdict.approval_id = Some(waiting.id.clone());
            return;
        }
        let mut ticket = self.open(case, Some(text));
        if let Some(kind) = request_kind {
            // One month is the GDPR's term, and the shortest among the common laws.
            let due = case
                .now
                .to_zoned_datetime(case.policy.written.timezone.clone())
                .checked_add(jiff::Span::new().months(1));
            ticket.due_at = due.ok().map(|due| due.timestamp());
            ticket.request_kind = Some(kind.to_owned());
            ticket.reason_code = ReasonCode::DataSubjectRequest;
        }
        case.tickets.push(ticket);
    }

    fn open(&self, case: &mut Case<'_>, text: Option<&str>) -> Ticket {
        let code = case.state.pseudonym(&format!("ticket/{}/{}", self.kind, case.verdict.id));
        let id = format!("ap_{:016x}", code >> 64);
        case.verdict.approval_id = Some(id.clone());
        let grounds = grounds(case);
        Ticket {
            id,
            kind: self.kind,
            status: Status::Pending,
            record: case.verdict.id.clone(),
            principal: case.event.principal.id().to_owned(),
            session: case.event.session.clone(),
            tool: case.event.tool().map(str::to_owned),
            arguments: None,
            edited_arguments: None,
            text: text
                .and_then(|text| text.get(..text.floor_char_boundary(MAX_TICKET_TEXT_BYTES)))
                .map(str::to_owned),
            reason_code: grounds.iter().map(|ground| ground.code).min().unwrap_or(ReasonCode::NotCovered),
            reason: [case.reasons()]
                .iter()
                .chain(&case.judge_remarks)
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(": "),
            grounds,
            rule_audit: case.verdict.rule_audit.clone(),
            flows: case.verdict.flows.clone(),
            request_kind: None,
            due_at: None,
            created_at: case.now,
            expires_at: None,
            reviewers_needed: 1,
            user_may_confirm: false,
            reviews: Vec::new(),
            reuse: Reuse::Once,
            binding: self.binding.clone(),
            lifetime: case.policy.written.approval_lifetime,
        }
    }
}

fn what_changed(sent: Option<&Value>, edited: &Value) -> String {
    let names =
        sent.into_iter().chain([edited]).filter_map(Value::as_object).flat_map(|members| members.keys());
    let mut changed: Vec<&String> =
        names.filter(|name| sent.and_then(|sent| sent.get(name)) != edited.get(name)).collect();
    changed.sort_unstable();
    changed.dedup();
    let change = |name: &&String| match edited.get(name) {
        Some(value) => format!(" `{name}` is now {}.", crate::json::excerpt(&value.to_string())),
        None => format!(" `{name}` is left out."),
    };
    format!(
        "A reviewer approved this with other arguments.{}",
        changed.iter().map(change).collect::<String>()
    )
}

fn grounds(case: &Case<'_>) -> Vec<Ground> {
    let mut grounds: Vec<_> = case
        .objections
        .iter()
        .map(|each| Ground { code: each.code, rule: each.rule.clone(), by_judge: each.is_judges })
        .collect();
    grounds.dedup();
    grounds
}
