//! One event before the gates: what they may read, and the objections that they raise.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use jiff::Timestamp;
use serde_json::Value;

use super::{Decided, Effects, Moment, Step};
use crate::business::Fields;
use crate::condition::{Condition, Hazards, Variables};
use crate::json::{self, Object};
use crate::judge::{Opinion, Question};
use crate::policy::file::Effect;
use crate::policy::{Plan, Role};
use crate::review::Ticket;
use crate::state::history::History;
use crate::state::{Owner, Session, Snapshot, State, Unavailable};
use crate::verdict::{BECAUSE, WAITS};
use crate::{Body, Decision, Event, Policy, ReasonCode, Verdict};

pub(crate) struct Case<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) opinion: &'a Opinion,
    /// What the judge must answer before there can be a verdict.
    pub(crate) questions: Vec<Question>,
    /// The ids of the prose rules that apply to this call.
    pub(crate) prose_rules: Vec<String>,
    /// The judge's own words, for reviewers.
    pub(crate) judge_remarks: Vec<String>,
    pub(crate) event: &'a Event,
    pub(crate) owner_key: &'a str,
    pub(crate) role: &'a Role,
    pub(crate) now: Timestamp,
    pub(crate) state: State<'a>,
    pub(crate) session: Session,
    /// Gates fill in its terms. Its decision is set when the case is closed.
    pub(crate) verdict: Verdict,
    pub(crate) objections: Vec<Objection>,
    pub(crate) tickets: Vec<Ticket>,
    pub(crate) subjects: BTreeSet<String>,
    pub(super) outcome: Option<(String, bool)>,
    pub(crate) notes: Object,
    /// Real values that were put in place of placeholders, and must not show in the verdict's words.
    pub(crate) restored: Vec<(String, String)>,
    history: History,
}

/// A call as it would run.
pub(crate) struct Attempt<'a> {
    pub(crate) tool: &'a str,
    pub(crate) plan: &'a Plan,
    /// With placeholders restored, and as a reviewer edited them.
    pub(crate) arguments: &'a Value,
    pub(crate) is_read: bool,
    /// What it returned, once it has.
    pub(crate) result: Option<&'a Value>,
    pub(crate) hazards: OnceLock<Hazards>,
}

/// A row of the decision table that fired.
pub(crate) struct Objection {
    pub(crate) code: ReasonCode,
    pub(crate) decision: Decision,
    pub(crate) reason: String,
    pub(crate) rule: Option<String>,
    /// What to tell the agent, in place of the code's own message.
    pub(crate) message: Option<String>,
    pub(crate) reviewers: usize,
    pub(crate) user_may_confirm: bool,
    pub(crate) is_judges: bool,
}

impl<'a> Case<'a> {
    pub(super) fn open(
        policy: &'a Policy,
        event: &'a Event,
        owner_key: &'a str,
        snapshot: &'a dyn Snapshot,
        opinion: &'a Opinion,
        Moment { id, now }: Moment<'_>,
    ) -> Self {
        let mut state = State::new(snapshot);
        let mut session = state
            .get(&Session::row())
            .filter(|session: &Session| !session.has_ended(now))
            .unwrap_or_else(|| {
                state.is_new_session = true;
                Session { started: now, ..Session::default() }
            });
        session.last_seen = session.last_seen.max(now);
        session.risk_level = session.risk_level.max(event.risk_level);
        let role = policy.written.roles.get(event.principal.role());
        let mut case = Self {
            policy,
            opinion,
            questions: Vec::new(),
            prose_rules: Vec::new(),
            judge_remarks: Vec::new(),
            role: role.unwrap_or(Role::none()),
            verdict: Verdict::new(id.to_owned(), policy, ReasonCode::Permitted, String::new()),
            event,
            owner_key,
            now,
            state,
            session,
            objections: Vec::new(),
            tickets: Vec::new(),
            subjects: BTreeSet::new(),
            outcome: None,
            notes: Object::new(),
            restored: Vec::new(),
            history: History::default(),
        };
        if role.is_none() {
            let reason = match event.principal.role() {
                Some(role) => format!("the policy has no role `{}`", json::excerpt(role)),
                None => "the policy has roles, and the principal has none".to_owned(),
            };
            case.object(ReasonCode::UnknownRole, reason);
        }
        case
    }

    pub(crate) fn object(&mut self, code: ReasonCode, reason: String) -> &mut Objection {
        let decision = code.decision();
        self.objections.push_mut(Objection {
            code,
            decision,
            reason,
            rule: None,
            message: None,
            reviewers: 1,
            user_may_confirm: false,
            is_judges: false,
        })
    }

    /// The decision, as things stand.
    pub(crate) fn decision(&self) -> Decision {
        self.objections
            .iter()
            .min_by_key(|objection| objection.rank())
            .map_or(Decision::Approved, |first| first.decision)
    }

    /// Every objection, in the order of the table.
    pub(crate) fn reasons(&self) -> String {
        let mut sorted: Vec<&Objection> = self.objections.iter().collect();
        sorted.sort_by_key(|objection| objection.rank());
        // A conflict already names its confirm rule.
        let is_in_conflict =
            |rule| sorted.iter().any(|other| other.code == ReasonCode::RuleConflict && other.rule == rule);
        let distinct = sorted
            .iter()
            .filter(|each| each.code != ReasonCode::ConfirmationRule || !is_in_conflict(each.rule.clone()));
        distinct.map(|objection| &*objection.reason).collect::<Vec<_>>().join("; ")
    }

    /// Notes that the event touches this person's data, and returns their tag.
    pub(crate) fn touch(&mut self, subject: &str) -> String {
        let tag = super::subject_tag(subject, |text| self.state.pseudonym(text));
        self.subjects.insert(tag.clone());
        tag
    }

    pub(crate) fn fields<'f>(&self, arguments: &'f Value) -> Fields<'f>
    where
        'a: 'f,
    {
        Fields { arguments, principal: self.event.principal.attributes(), context: &self.event.context }
    }

    pub(crate) fn test(&mut self, condition: &Condition, call: &Attempt<'_>) -> Result<bool, String> {
        let mut is_partial = false;
        for need in condition.needs() {
            is_partial |= self.history.load_newest(need, &mut self.state, self.session.calls);
        }
        // A search that would have to go past the calls that were read cannot be evaluated, so any answer is exact.
        match condition.test(&self.variables(call)) {
            Err(_) if is_partial => {
                self.load_history(condition);
                condition.test(&self.variables(call))
            }
            outcome => outcome,
        }
    }

    pub(crate) fn key(&mut self, condition: &Condition, call: &Attempt<'_>) -> Result<String, String> {
        self.load_history(condition);
        condition.key(&self.variables(call))
    }

    pub(super) fn close(mut self) -> Result<Step, Unavailable> {
        if !self.questions.is_empty() {
            return self.state.into_writes().map(|_| Step::Ask(self.questions));
        }
        self.notes.extend(
            (!self.opinion.transcript.is_empty())
                .then(|| ("judge".to_owned(), self.opinion.transcript.clone().into())),
        );
        self.conclude();
        if self.policy.explains {
            crate::explain::gates(&mut self);
        }
        // Replay has no upstream to ask whether it lists the tool.
        if self.event.tool().is_some_and(|tool| self.policy.is_listed(tool)) {
            self.notes.insert("listed".to_owned(), true.into());
        }
        if self.state.is_new_session {
            self.state.put(Owner::row(), &Owner::of(self.event));
        }
        self.state.put(Session::row(), &self.session);
        let effects = Effects {
            starts_session: self.state.is_new_session,
            writes: self.state.into_writes()?,
            tickets: self.tickets,
            subjects: self.subjects.into_iter().collect(),
            risk_level: self.session.risk_level,
            outcome: self.outcome,
            notes: self.notes,
        };
        Ok(Step::Done(Box::new(Decided { verdict: self.verdict, effects })))
    }

    fn load_history(&mut self, condition: &Condition) {
        for need in condition.needs() {
            self.history.load(need, &mut self.state, self.session.calls);
        }
    }

    fn variables<'v>(&'v self, call: &'v Attempt<'v>) -> Variables<'v> {
        Variables::new(
            call.tool,
            self.fields(call.arguments),
            self.now,
            &self.history,
            call.result,
            &call.hazards,
        )
    }

    /// The first row that fired gives the decision.
    fn conclude(&mut self) {
        let reasons = self.reasons();
        self.objections.sort_by(|a, b| a.rank().cmp(&b.rank()));
        let verdict = &mut self.verdict;
        let Some(first) = self.objections.first() else {
            if verdict.reason.is_empty() {
                verdict.reason = "no gate objects".to_owned();
            }
            return self.hide_restored_values();
        };
        (verdict.decision, verdict.reason_code, verdict.reason) = (first.decision, first.code, reasons);
        verdict.policy_rule_cited.clone_from(&first.rule);
        verdict.risk_factors = self.objections.iter().map(|objection| objection.code).collect();
        verdict.risk_factors.dedup();
        verdict.message =
            first.message.clone().unwrap_or_else(|| first.code.message(first.decision).to_owned());
        match first.decision {
            Decision::Approved => {
                verdict.policy_rule_cited = self.objections.iter().find_map(|each| each.rule.clone())
            }
            Decision::Denied => verdict.withhold(self.event),
            Decision::RequiresConfirmation => {
                let (id, what) = (verdict.approval_id.as_deref().unwrap_or_default(), self.event.type_name());
                verdict.message +=
                    &format!("{WAITS} {id}. Once that is approved, send the same {what} again.");
                verdict.user_may_confirm = self.objections.iter().all(|objection| objection.user_may_confirm);
                verdict.confirmation_prompt =
                    Some(format!("{}{BECAUSE} {}.", question(self.event), verdict.reason));
                verdict.withhold(self.event);
            }
        }
        self.hide_restored_values();
    }

    fn hide_restored_values(&mut self) {
        if self.restored.is_empty() {
            return;
        }
        let restored = &self.restored;
        let hide = |text: &mut String| {
            restored.iter().for_each(|(value, placeholder)| *text = text.replace(value, placeholder))
        };
        let Verdict { reason, message, confirmation_prompt, flows, rule_audit, .. } = &mut self.verdict;
        [reason, message]
            .into_iter()
            .chain(confirmation_prompt)
            .chain(flows.iter_mut().map(|flow| &mut flow.value))
            .for_each(hide);
        for check in rule_audit.iter_mut().flat_map(|audit| &mut audit.rules_checked) {
            check.violation_detail.iter_mut().chain([&mut check.expected_constraint]).for_each(hide);
            let mut actual =
                check.actual_value.as_str().map_or_else(|| check.actual_value.to_string(), str::to_owned);
            if restored.iter().any(|(value, _)| actual.contains(value)) {
                hide(&mut actual);
                check.actual_value = actual.into();
            }
        }
    }
}

impl<'a> Attempt<'a> {
    pub(super) fn new(case: &mut Case<'_>, tool: &'a str, plan: &'a Plan, arguments: &'a Value) -> Self {
        let is_read = plan.tool.file.effect == Effect::Read;
        let mut call = Self { tool, plan, arguments, is_read, result: None, hazards: OnceLock::new() };
        call.is_read |= plan.tool.read_when.as_ref().is_some_and(|when| case.test(when, &call) == Ok(true));
        call
    }
}

impl Objection {
    /// Its place in the table, and then among the rules of its row.
    fn rank(&self) -> (ReasonCode, bool, Option<&str>) {
        let denies_uncovered = self.code == ReasonCode::NotCovered && self.decision == Decision::Denied;
        (
            if denies_uncovered { ReasonCode::LimitExceeded } else { self.code },
            denies_uncovered,
            self.rule.as_deref(),
        )
    }
}

fn question(event: &Event) -> String {
    let who = event.principal.id();
    match &event.body {
        Body::Call(call) => {
            let show = |(name, value): (&String, &Value)| {
                format!("{}: {}", json::excerpt(name), json::excerpt(&value.to_string()))
            };
            let arguments: Vec<String> =
                call.arguments.as_object().into_iter().flatten().take(20).map(show).collect();
            format!("Let the agent of {who} call {}({})?", call.tool, arguments.join(", "))
        }
        Body::Input(input) => format!("Pass on the input of {who}, {:?}?", json::excerpt(&input.text)),
        Body::Result(result) => format!("Show the result of `{}` to the agent of {who}?", result.tool),
        Body::Reply(_) => format!("Pass on the reply to {who}?"),
    }
}
