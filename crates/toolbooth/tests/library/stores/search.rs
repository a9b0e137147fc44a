//! Searches through the index find what a plain reading of the log finds.

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::json;
use toolbooth::store::{Filter, Record, Selection};
use toolbooth::{Answer, Decision, ReasonCode, Store};

use super::on_each_database;
use crate::{check, seeded};

const TOOLS: [&str; 3] = ["look", "wipe", "pay"];

fn all(store: &Store, filter: &Filter) -> Vec<Record> {
    let mut records = Vec::new();
    let keep = |record| {
        records.push(record);
        Ok(())
    };
    store.each_record(filter, keep).unwrap();
    records
}

#[test]
fn pages_and_lists_agree_with_a_plain_reading() {
    on_each_database(|site| {
        let fill = |numbers: std::ops::Range<usize>| {
            let call = |n: usize| json!({ "tool": TOOLS[n % 7 % 3], "session": n / 90, "principal": { "id": format!("user{}", n % 5) } });
            let (node, calls) = (site.node(), numbers.map(|n| call(n).to_string()).collect::<Vec<_>>());
            calls.chunks(400).for_each(|some| drop(node.check_all(some.iter().map(String::as_bytes))));
        };
        std::thread::scope(|scope| {
            [0..2_100, 2_100..2_500].map(|numbers| drop(scope.spawn(|| fill(numbers))))
        });
        let store = site.store();
        store.erase(&Selection::Subject("user4".into()), None, false).unwrap();
        let log = all(&store, &Filter::default());
        assert_eq!((log.len(), store.verify().unwrap().records), (2_501, 2_501));

        let some = |most: usize| prop::option::of(0..most);
        proptest!(seeded(24), |(session in some(29), user in some(5), tool in some(3), denied: bool, since in some(2_500), until in some(2_500), size in 40..400_usize)| {
            let filter = Filter {
                session: session.map(|n| n.to_string()),
                principal: user.map(|n| format!("user{n}")),
                tool: tool.map(|n| TOOLS[n].to_owned()),
                decision: denied.then_some(Decision::Denied),
                since: since.map(|n| log[n].header.time),
                until: until.map(|n| log[n].header.time),
                limit: Some(size),
                ..Filter::default()
            };
            let passes = |Record { header, who, .. }: &&Record| {
                let who = who.clone().unwrap_or_default();
                let texts = [(&filter.session, who.session), (&filter.principal, who.principal.map(|it| it.id)), (&filter.tool, who.tool)];
                texts.iter().all(|(wanted, found)| wanted.is_none() || *wanted == found)
                    && (!denied || header.decision == filter.decision)
                    && (filter.since.unwrap_or(Timestamp::MIN)..filter.until.unwrap_or(Timestamp::MAX)).contains(&header.time)
            };
            let expected: Vec<String> = log.iter().filter(passes).map(|record| record.header.id.clone()).collect();
            let (mut found, mut cursor) = (Vec::new(), None);
            loop {
                let page = store.search(&filter, cursor.as_deref()).unwrap();
                prop_assert!(page.records.len() == size || page.next.is_none());
                found.extend(page.records.into_iter().map(|(record, _)| record.header.id));
                cursor = page.next;
                if cursor.is_none() { break }
            }
            prop_assert!(found.iter().rev().eq(&expected));
            let newest = all(&store, &filter).into_iter().map(|record| record.header.id);
            prop_assert!(newest.eq(expected[expected.len().saturating_sub(size)..].iter().cloned()));
        });

        site.sql("UPDATE blocks SET earliest = earliest + 1");
        assert!(store.verify().unwrap_err().to_string().contains("index"));
    });
}

#[test]
fn a_replay_gets_each_event_however_large() {
    on_each_database(|site| {
        let node = site.node();
        let lengths = [10, 100_000, 10];
        lengths.iter().for_each(|length| {
            drop(check(&node, json!({ "tool": "wipe", "context": { "text": "a".repeat(*length) } })))
        });
        let mut found = Vec::new();
        let visit = |each: toolbooth::store::Replayed<'_>| {
            found.push(
                toolbooth::Event::parse(each.event.unwrap()).unwrap().context["text"].as_str().unwrap().len(),
            );
            Ok(())
        };
        node.store().each_decision(&Filter::default(), visit).unwrap();
        assert_eq!(found, lengths);
    });
}

#[test]
fn statistics_count_decisions_rules_and_reviews() {
    on_each_database(|site| {
        let (node, hour) = (site.node(), SignedDuration::from_hours(1));
        let since = Timestamp::now() - hour - SignedDuration::from_mins(1);
        let verdicts = ["look", "wipe", "wipe", "note"].map(|tool| check(&node, json!({ "tool": tool })));
        node.store().answer(verdicts[3].approval_id.as_ref().unwrap(), Answer::deny("lead")).unwrap();
        let statistics = node.store().statistics(since, since + hour + hour / 2, hour).unwrap();
        let periods =
            statistics.periods.iter().map(|each| [each.approved, each.denied, each.requires_confirmation]);
        assert_eq!(periods.collect::<Vec<_>>(), [[0, 0, 0], [1, 2, 1]]);
        assert_eq!((&*statistics.rules[0].rule, statistics.rules[0].denied), ("never", 2));
        assert_eq!(statistics.reasons[0], (ReasonCode::Prohibited, 2));
        let reviews = statistics.reviews;
        assert_eq!((reviews.denied, reviews.histogram.iter().map(|(_, count)| count).sum::<u64>()), (1, 1));
    });
}
