//! Replay over days of made-up time, with so little memory that its state is mostly on disk.

use proptest::prelude::*;
use serde_json::json;
use toolbooth::{Booth, Event, Verdict};

use super::*;

fn policy(most: u32, window: &str) -> Policy {
    let text = format!(
        "screening: off
tools: {{ pay: {{}}, verify: {{}}, move: {{}} }}
rules:
  - {{ id: open, action: allow, tools: [pay, verify] }}
  - {{ id: verified, action: allow, tools: [move], when: \"'verify' in session.approved_tools\" }}
limits:
  - {{ id: sum, tools: [pay], sum: amount, window: {window}, max: {most} }}
  - {{ id: count, per: session, max: {} }}",
        most / 10
    );
    text.parse().unwrap()
}

/// Each has its principal, session, tool, amount, call id, and the minutes since the one before.
fn events() -> impl Strategy<Value = Vec<Event>> {
    let tool = proptest::sample::select(vec!["pay", "pay", "verify", "move"]);
    let pause = prop_oneof![20 => 0..90_i64, 1 => 1380..1500_i64];
    proptest::collection::vec((0..2_u8, 0..3_u8, tool, 1..40_u8, 0..60_u8, pause), 1..150).prop_map(|steps| {
        let mut time = Timestamp::UNIX_EPOCH;
        let event = |(principal, session, tool, amount, id, minutes): (u8, u8, &str, u8, u8, i64)| {
            time += SignedDuration::from_mins(minutes);
            let arguments = json!({ "amount": amount, "at": time });
            let event = json!({ "principal": { "id": principal }, "session": session, "tool": tool, "arguments": arguments, "call_id": id, "time": time });
            Event::parse(event.to_string().as_bytes()).unwrap()
        };
        steps.into_iter().map(event).collect()
    })
}

fn dry_run(policy: &Policy, events: &[Event]) -> Vec<Verdict> {
    let booth = Booth::new(policy.clone(), Store::in_memory());
    events.iter().map(|event| booth.check(event.clone())).collect()
}

proptest! {
    #![proptest_config(crate::seeded(30))]
    #[test]
    fn the_changes_are_those_between_two_dry_runs(events in events(), most in 60..200_u32) {
        let (old, new) = (policy(100, "24h"), policy(most, if most % 2 == 0 { "24h" } else { "6h" }));
        let (before, after) = (dry_run(&old, &events), dry_run(&new, &events));
        let state = State::new(2_000, Box::new(|_| 0)).unwrap();
        let mut replayer = Replayer::new(&new, &new.outline(), state, None).unwrap();
        for (event, verdict) in events.iter().zip(&before) {
            let header = Header {
                id: verdict.id.clone(),
                time: event.time.unwrap(),
                decision: Some(verdict.decision),
                reason_code: Some(verdict.reason_code),
                policy_rule_cited: verdict.policy_rule_cited.clone(),
                approval_id: verdict.approval_id.clone(),
                ..Header::default()
            };
            let prepared = toolbooth_engine::prepare(&new, event.clone()).unwrap();
            let decided = Box::new(Decided { prepared, whole: None, is_upstreams: false });
            replayer.take((header, Item::Decided(decided))).unwrap();
        }

        let mut listed = Vec::new();
        replayer.changes.each(|change| {
            listed.extend((change.direction != Direction::Recited).then_some((change.id, change.after.decision)));
            Ok(std::ops::ControlFlow::Continue(()))
        }).unwrap();
        let mut expected: Vec<_> = before.iter().zip(&after).filter(|(was, is)| was.decision != is.decision).collect();
        expected.sort_by_key(|(was, is)| is.decision > was.decision);
        prop_assert_eq!(listed, expected.iter().map(|(was, is)| (was.id.clone(), is.decision)).collect::<Vec<_>>());
    }
}
