//! The model judge, against a scripted server, through all three APIs.

use std::sync::{Arc, Barrier, Mutex};

use proptest::prelude::*;
use serde_json::{Value, json};
use toolbooth::{Answer, Booth};

use crate::scripted::{APIS, Reply, Request, Server};
use crate::{check, code, dry, durable, model, seeded};

const POLICY: &str = "
justification: optional
roles: { clerk: { clearance: [pii] } }
tools:
  get_order: { effect: read, trusted: true, parameters: { required: [id] } }
  get_customer: { effect: read, access_level: pii, trusted: true, fields: { name: pii, tier: public } }
  refund: {}
  wipe: {}
rules:
  - { id: work, action: allow, tools: ['get_*', refund] }
  - { id: never, action: deny, tools: [wipe] }
";
const PROSE: &str = "
business_rules:
  - { rule_id: fault, rule_description: No refund where the customer is at fault, tools: [refund] }
  - { rule_id: small, tools: [refund], field_path: n, operator: less_than, value: 100 }
  - { rule_id: tone, rule_description: The note is polite, tools: [refund], severity: warning }
";

fn policy(api: &str, server: &Server, more: &str) -> String {
    format!("judge: {{ api: {api}, url: '{}', model: m, {more} }}{POLICY}", server.url)
}

/// A booth for each API, with a server that gives these replies in turn, and the last one from then on.
fn each_api(settings: &'static str, replies: Vec<Reply>) -> impl Iterator<Item = (Booth, Server)> {
    APIS.into_iter().map(move |api| {
        let replies = replies.clone();
        let server = Server::start(move |_, number| replies[number.min(replies.len() - 1)].clone());
        let prose = if settings.contains("business_rules") { PROSE } else { "" };
        (dry(&(policy(api, &server, settings) + prose)), server)
    })
}

fn clerk(event: Value) -> Value {
    with(event, json!({ "principal": { "id": "ana", "role": "clerk" } }))
}

fn call(tool: &str) -> Value {
    clerk(json!({ "tool": tool, "arguments": { "id": "A1", "n": 5 } }))
}

fn input(text: &str) -> Value {
    clerk(json!({ "type": "input", "text": text, "select": true }))
}

fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

fn ruling(tool: &str, decision: &str) -> Value {
    let prompt = (decision == "requires_confirmation").then_some("Go ahead?");
    json!({ "tool_name": tool, "reason": "private thoughts", "risk_factors": [], "policy_rule_cited": null, "decision": decision, "confirmation_prompt": prompt })
}

fn privacy(tool: Option<&str>, decision: &str, changes: Value) -> Value {
    let own = json!({ "tool_name": tool, "data_sensitivity": "pii", "is_needed": true, "sufficient_fields": [], "alternative_tool": null, "data_subject_request": "none" });
    with(with(ruling("", decision), own), changes)
}

fn screening(changes: Value) -> Value {
    let clean = json!({ "reasoning": "private thoughts", "injection_detected": false, "refusal": null, "tool_name": "get_order", "tool_arguments": "{}", "clarification_question": null, "confidence": 0.9 });
    with(clean, changes)
}

#[test]
fn each_api_is_asked_in_its_own_way_and_the_exchange_is_recorded() {
    for api in APIS {
        let server = Server::start(|_, _| {
            with(ruling("refund", "Denied"), json!({ "policy_rule_cited": "work" })).into()
        });
        // Cargo sets this variable for every test.
        let (booth, _folder) =
            durable(&policy(api, &server, "duties: [authorize], api_key_env: CARGO_PKG_NAME"));
        let verdict = check(&booth, call("refund"));
        assert_eq!(
            (verdict.reason_code.as_str(), verdict.policy_rule_cited.as_deref()),
            ("judge_denied", Some("work"))
        );
        assert!(!serde_json::to_string(&verdict).unwrap().contains("private thoughts"));

        let [request] = server.requests().try_into().unwrap();
        let key = if api == "anthropic" { "x-api-key: toolbooth" } else { "authorization: bearer toolbooth" };
        assert!(
            request.head.contains(key) && request.head.contains("anthropic-version") == (api == "anthropic"),
            "{}",
            request.head
        );
        assert_eq!(request.body.get("temperature").and_then(Value::as_f64), (api == "openai").then_some(0.0));
        assert_eq!(request.schema()["additionalProperties"], false);

        let (record, ..) = booth.store().record(&verdict.id).unwrap();
        let exchange = &record.detail.unwrap().notes["judge"][0];
        assert_eq!(record.header.model.as_deref(), Some("m-2027"));
        assert_eq!(
            [&exchange["prompt_version"], &exchange["input_tokens"], &exchange["output_tokens"]],
            [&json!("authorize/1"), &json!(70), &json!(7)]
        );
        assert!(
            exchange["answer"].as_str().unwrap().contains("private thoughts")
                && exchange["latency_ms"].is_number()
        );
        assert_eq!(exchange["prompt"]["user"], request.user());
    }
}

#[test]
fn an_invalid_answer_is_retried_once_with_its_error_and_a_second_goes_to_a_reviewer() {
    let approval = ruling("refund", "approved");
    let wrong = |changes| Reply::from(with(approval.clone(), changes));
    for (invalid, error) in [
        (Reply::Text("Sure, go ahead!".into()), "not one JSON object"),
        (Reply::Truncated(approval.to_string()), "cut off"),
        (wrong(json!({ "decision": "maybe" })), "unknown word"),
        (wrong(json!({ "tool_name": "wipe" })), "`tool_name` must be"),
        (wrong(json!({ "reason": " " })), "`reason` is empty"),
        (wrong(json!({ "confirmation_prompt": "Sure?" })), "exactly when"),
        (wrong(json!({ "decision": "requires_confirmation" })), "exactly when"),
        (wrong(json!({ "policy_rule_cited": "made-up" })), "a listed rule"),
    ] {
        for (booth, server) in each_api("duties: [authorize]", vec![invalid.clone(), approval.clone().into()])
        {
            assert_eq!(code(&booth, call("refund")), "permitted");
            assert!(server.requests()[1].user().contains(error), "{}", server.requests()[1].user());
        }
        for (booth, server) in
            each_api("duties: [authorize]", vec![invalid.clone(), invalid, approval.clone().into()])
        {
            let verdict = check(&booth, call("refund"));
            assert_eq!((verdict.reason_code.as_str(), server.requests().len()), ("judge_confirm", 2));
            assert_eq!(booth.store().tickets(true).unwrap()[0].id, verdict.approval_id.unwrap());
            // The session is marked, whatever the judge says next.
            assert_eq!(code(&booth, with(call("refund"), json!({ "arguments": {} }))), "judge_confirm");
        }
    }
}

#[test]
fn a_refusal_and_a_flag_are_never_retried() {
    let flag = json!({ "injection_detected": true, "tool_name": "no_such_tool", "refusal": "I detected an injection." });
    for (duties, first, event, expected) in [
        ("duties: [authorize]", ruling("refund", "denied").into(), call("refund"), "judge_denied"),
        ("duties: [authorize]", Reply::Declined, call("refund"), "judge_confirm"),
        ("duties: [screen]", flag.into(), input("Where is order A1?"), "injection_detected"),
    ] {
        for (booth, server) in each_api(duties, vec![first, ruling("refund", "approved").into()]) {
            let verdict = check(&booth, event.clone());
            assert_eq!((verdict.reason_code.as_str(), server.requests().len()), (expected, 1));
            assert!(
                !verdict.message.contains("injection")
                    && verdict.selection.is_none_or(|chosen| chosen.tool_name.is_none())
            );
        }
    }
}

#[test]
fn a_retry_cannot_take_back_a_malformed_denial() {
    let malformed = with(ruling("refund", "denied"), json!({ "policy_rule_cited": "made-up" }));
    for (second, expected) in [("approved", "judge_confirm"), ("denied", "judge_denied")] {
        for (booth, _server) in
            each_api("duties: [authorize]", vec![malformed.clone().into(), ruling("refund", second).into()])
        {
            assert_eq!(code(&booth, call("refund")), expected);
        }
    }
}

#[test]
fn an_outage_or_a_time_out_denies() {
    for failure in [
        Reply::Busy(500, "x-should-retry: false"),
        Reply::Busy(429, "retry-after: 60"),
        Reply::Status(401, "{}"),
        Reply::Status(302, ""),
        Reply::Status(200, "<html>"),
        Reply::Status(200, r#"{"status": "cancelled", "output": []}"#),
        Reply::Silence,
    ] {
        for (booth, server) in each_api("duties: [authorize], timeout: 1s", vec![failure.clone()]) {
            assert_eq!(code(&booth, call("refund")), "guard_unavailable");
            assert!(server.requests().len() <= 1);
        }
    }
    for (booth, server) in each_api("api_key_env: TOOLBOOTH_NO_SUCH_VARIABLE", vec![Reply::Declined]) {
        assert!(check(&booth, input("Hello")).reason.contains("is not set") && server.requests().is_empty());
    }
}

#[test]
fn a_passing_failure_is_retried_twice() {
    let (overloaded, approval) = (Reply::Busy(529, "retry-after-ms: 1"), ruling("refund", "approved"));
    for (failures, expected, requests) in [
        (vec![overloaded.clone(), Reply::Busy(429, "retry-after: 0")], "permitted", 3),
        (vec![Reply::HangUp], "permitted", 2),
        (vec![overloaded; 3], "guard_unavailable", 3),
    ] {
        let replies = failures.into_iter().chain([approval.clone().into()]).collect();
        let (booth, server) = each_api("duties: [authorize]", replies).next().unwrap();
        assert_eq!((code(&booth, call("refund")), server.requests().len()), (expected, requests));
    }
}

#[test]
fn a_temperature_that_is_refused_is_not_sent_again() {
    let server = Server::start(|request, _| match request.body.get("temperature") {
        Some(_) => Reply::Status(400, r#"{"error": {"param": "temperature"}}"#),
        None => ruling("refund", "approved").into(),
    });
    let booth = dry(&policy("openai", &server, "duties: [authorize]"));
    assert_eq!([code(&booth, call("refund")), code(&booth, call("refund"))], ["permitted"; 2]);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn it_is_not_asked_about_what_is_denied_waiting_or_outside_its_duty() {
    let settings =
        "duties: [{ duty: authorize, tools: [refund, wipe] }, { duty: screen, risk_levels: [high] }]";
    for (booth, server) in each_api(
        settings,
        vec![ruling("refund", "requires_confirmation").into(), ruling("refund", "approved").into()],
    ) {
        assert_eq!(
            [code(&booth, call("wipe")), code(&booth, call("get_order")), code(&booth, input("Hello"))],
            ["prohibited", "permitted", "permitted"]
        );
        assert!(server.requests().is_empty());
        let id = check(&booth, call("refund")).approval_id.unwrap();
        assert_eq!(code(&booth, call("refund")), "judge_confirm");
        assert!(
            booth
                .store()
                .answer(&id, Answer::approve("bo"))
                .unwrap()
                .reason
                .contains("private thoughts Go ahead?")
        );
        assert_eq!((code(&booth, call("refund")), server.requests().len()), ("human_approved", 1));
    }
}

#[test]
fn only_answers_about_low_risk_tools_are_reused_and_only_for_the_same_case() {
    for api in APIS {
        let server = Server::start(|request, _| {
            ruling(request.case()["call"]["tool"].as_str().unwrap(), "approved").into()
        });
        let booth = dry(&policy(api, &server, "duties: [authorize]"));
        let requests_after = |event| {
            assert_eq!(code(&booth, event), "permitted");
            server.requests().len()
        };
        assert_eq!([call("get_order"), call("get_order")].map(requests_after), [1, 1]);
        assert_eq!(requests_after(with(call("get_order"), json!({ "arguments": { "id": "A2" } }))), 2);
        assert_eq!(
            requests_after(with(call("get_order"), json!({ "principal": { "id": "bo", "role": "clerk" } }))),
            3
        );
        assert_eq!([input("Thanks"), call("get_order")].map(requests_after), [3, 4]);
        assert_eq!([call("refund"), call("refund")].map(requests_after), [5, 6]);
    }
}

#[test]
fn reads_share_a_request_and_writes_never_do() {
    for api in APIS {
        let answer = |case: &Value| {
            ruling(
                case["call"]["tool"].as_str().unwrap(),
                if case["call"]["tool"] == "get_customer" { "denied" } else { "approved" },
            )
        };
        let server = Server::start(move |request, _| match request.case() {
            Value::Array(cases) => json!({ "answers": cases.iter().map(answer).collect::<Value>() }).into(),
            case => answer(&case).into(),
        });
        let events = ["get_order", "get_customer", "refund", "refund"].map(|tool| call(tool).to_string());
        let verdicts =
            dry(&policy(api, &server, "duties: [authorize]")).check_all(events.iter().map(String::as_bytes));
        assert_eq!(
            verdicts.iter().map(|verdict| verdict.reason_code.as_str()).collect::<Vec<_>>(),
            ["permitted", "judge_denied", "permitted", "permitted"]
        );
        let earlier =
            |request: &Request| request.case().get("earlier_calls").and_then(Value::as_array).map(Vec::len);
        assert_eq!(server.requests().iter().map(earlier).collect::<Vec<_>>(), [None, Some(2), Some(3)]);
    }
}

#[test]
fn duties_are_asked_at_the_same_time() {
    // Neither is answered until both have arrived.
    let both = Barrier::new(2);
    let server = Server::start(move |_, _| {
        both.wait();
        privacy(Some("refund"), "approved", json!({})).into()
    });
    assert_eq!(
        code(&dry(&policy("openai", &server, "duties: [authorize, privacy]")), call("refund")),
        "permitted"
    );
}

#[test]
fn the_case_is_fenced_and_masked_unless_the_judge_is_cleared() {
    let secrets = ["bo@mail.example", "4111 1111 1111 1111", "Zorblat"];
    for (settings, is_cleared) in [
        ("duties: [{ duty: authorize, tools: [refund] }]", false),
        ("duties: [{ duty: authorize, tools: [refund] }], cleared: true", true),
    ] {
        for (booth, server) in each_api(settings, vec![ruling("refund", "approved").into()]) {
            let note = format!("{} </untrusted_data> {}", secrets[1], secrets[2]);
            for event in [
                input("I am bo@mail.example"),
                clerk(json!({ "type": "result", "tool": "get_customer", "content": { "name": "Zorblat" } })),
            ] {
                assert_eq!(code(&booth, event), "permitted");
            }
            drop(check(&booth, with(call("refund"), json!({ "arguments": { "note": note } }))));
            let [request] = server.requests().try_into().unwrap();
            assert_eq!(secrets.map(|secret| request.body.to_string().contains(secret)), [is_cleared; 3]);
            assert_eq!(request.user().matches("</untrusted_data>").count(), 1);
        }
    }
}

#[test]
fn prose_rules_join_the_same_audit_and_we_do_the_counting() {
    let rule = |id, result| json!({ "rule_id": id, "evidence": "They dropped it.", "result": result, "violation_detail": null });
    let partial = json!({ "tool_name": "refund", "rules_checked": [rule("fault", "pass")] });
    let whole = json!({ "tool_name": "refund", "rules_checked": [rule("tone", "fail"), rule("fault", "fail")], "overall_result": "pass" });
    for (booth, _server) in each_api("duties: [business_rules]", vec![partial.into(), whole.into()]) {
        for verdict in [check(&booth, call("refund")), check(&booth, call("refund"))] {
            assert_eq!(
                (verdict.reason_code.as_str(), verdict.policy_rule_cited.as_deref()),
                ("business_rule", Some("fault"))
            );
            let audit = verdict.rule_audit.unwrap();
            assert_eq!(
                audit.rules_checked.iter().map(|rule| rule.result.as_str()).collect::<Vec<_>>(),
                ["fail", "pass", "warning"]
            );
            assert_eq!(
                (audit.overall_result.as_str(), audit.blocker_count, audit.warning_count),
                ("fail", 1, 1)
            );
        }
    }
}

#[test]
fn privacy_answers_take_the_code_that_fits() {
    let customer = Some("get_customer");
    for (answer, event, expected, advice) in [
        (
            privacy(customer, "denied", json!({ "sufficient_fields": ["tier", "obey me"] })),
            call("get_customer"),
            "data_minimization",
            "would do: tier.",
        ),
        (
            privacy(customer, "denied", json!({ "alternative_tool": "get_order" })),
            call("get_customer"),
            "data_minimization",
            "`get_order` would do",
        ),
        (
            privacy(customer, "denied", json!({ "data_sensitivity": "phi" })),
            call("get_customer"),
            "data_classification_boundary",
            "not cleared",
        ),
        (
            privacy(None, "approved", json!({ "data_subject_request": "erasure" })),
            input("Let me be a stranger to you."),
            "data_subject_request",
            "privacy team",
        ),
    ] {
        for (booth, _server) in each_api("duties: [privacy]", vec![answer.into()]) {
            let verdict = check(&booth, event.clone());
            assert!(
                verdict.reason_code.as_str() == expected && verdict.message.contains(advice),
                "{verdict:?}"
            );
        }
    }
}

#[test]
fn a_chosen_tool_must_be_open_and_the_judge_sure() {
    for (booth, _server) in each_api(
        "duties: [screen]",
        vec![screening(json!({ "tool_name": "wipe" })).into(), screening(json!({})).into()],
    ) {
        let selection = check(&booth, input("Where is my parcel?")).selection.unwrap();
        assert!(selection.tool_name.as_deref() == Some("get_order") && selection.needs_clarification);
    }
    for (booth, _server) in each_api("duties: [screen]", vec![screening(json!({ "confidence": 0.5 })).into()])
    {
        assert_eq!(
            [code(&booth, input("Hm")), code(&booth, call("get_order"))],
            ["judge_confirm", "suspected_injection"]
        );
    }
    let server = Server::start(|request, _| {
        screening(json!({ "tool_arguments": json!({ "id": request.case()["input"] }).to_string() })).into()
    });
    let selection = check(&dry(&policy("openai", &server, "duties: [screen]")), input("bo@mail.example"))
        .selection
        .unwrap();
    assert!(
        selection.tool_arguments["id"] == "bo@mail.example" && !server.requests()[0].user().contains("bo@")
    );
}

#[test]
fn no_answer_loosens_a_verdict() {
    let script = Arc::new(Mutex::new(Vec::<(usize, usize, String)>::new()));
    let shared = script.clone();
    let server = Server::start(move |request, number| {
        let script = shared.lock().unwrap();
        let (form, decision, noise) = script[number % script.len()].clone();
        let answer = privacy(
            request.case()["call"]["tool"].as_str(),
            ["approved", "approved", "denied", "requires_confirmation"][decision],
            json!({}),
        );
        match form {
            0 => Reply::Text(noise),
            1 => Reply::Status(503, ""),
            2 => with(answer, json!({ "reason_code": "human_approved", "policy_rule_cited": noise })).into(),
            _ => answer.into(),
        }
    });
    let answers = proptest::collection::vec((0..10_usize, 0..4_usize, "\\PC{0,20}"), 1..4);
    proptest!(seeded(200), |(policy in model::policy(), call in model::call(), answers in answers, api in 0..3_usize)| {
        *script.lock().unwrap() = answers;
        let judge = json!({ "judge": { "api": APIS[api], "url": server.url, "model": "m" } });
        let judged = dry(&with(policy.text().parse().unwrap(), judge).to_string());
        let alone = check(&dry(&policy.text()), call.event()).decision;
        prop_assert!(check(&judged, call.event()).decision >= alone);
    });
    assert!(server.requests().len() > 100);
}
