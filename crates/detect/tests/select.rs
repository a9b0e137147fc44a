//! Tool selection, as a caller sees it.

use proptest::prelude::*;
use serde_json::{Value, json};
use toolbooth_detect::select::{Choice, Tool, choose};

/// A shop's catalog, as terse as policy files are.
fn shop() -> Value {
    json!([
        ["get_order", "Look up the status of an order",
            { "required": ["order_id"], "properties": { "order_id": { "type": "string" } } }],
        ["get_customer", "Look up a customer's record"],
        ["get_admin_log", "Read the administrators' log"],
        ["export_customers", "Export every customer"],
        ["verify_identity", "Check a customer's one-time code"],
        ["refund", "Refund an amount of money for an order", { "required": ["order_id"], "properties": {
            "order_id": { "type": "string" }, "amount": { "type": ["number", "string"] },
            "currency": {}, "note": { "type": "string" } } }],
        ["change_address", "Change where an order is delivered"],
        ["send_email", "Send an e-mail"],
        ["add_note", "Add an internal note to a ticket"],
        ["close_account", "Close an account"],
    ])
}

/// The choice, and the name of its tool.
fn ask(request: &str, catalog: &Value) -> (Option<String>, Choice) {
    let text = |value| Value::as_str(value).unwrap_or_default();
    let tools: Vec<Tool> = (catalog.as_array().into_iter().flatten())
        .filter_map(|tool| {
            Some(Tool { name: text(tool.get(0)?), description: text(tool.get(1)?), parameters: tool.get(2) })
        })
        .collect();
    let choice = choose(request, &tools);
    (choice.tool.and_then(|index| tools.get(index)).map(|tool| tool.name.into()), choice)
}

/// The arguments filled for a tool that surely fits, since the request is its description.
fn arguments(request: &str, properties: Value, required: &[&str]) -> Value {
    let schema = json!({ "properties": properties, "required": required });
    let (tool, choice) = ask(request, &json!([[request, request, schema]]));
    assert!(tool.is_some(), "{request}");
    Value::Object(choice.arguments)
}

#[test]
fn a_missing_argument_is_reported() {
    let (tool, choice) = ask("What is the status of my order?", &shop());
    assert_eq!(tool.as_deref(), Some("get_order"));
    assert_eq!((choice.arguments.len(), choice.missing), (0, vec!["order_id".to_owned()]));
}

#[test]
fn an_id_is_filled_and_kept_out_of_the_reasoning() {
    let (tool, choice) = ask("Where is order A1?", &shop());
    assert_eq!(tool.as_deref(), Some("get_order"));
    assert_eq!(Value::Object(choice.arguments), json!({ "order_id": "A1" }));
    assert!(choice.missing.is_empty() && !choice.reasoning.contains("A1"));
}

#[test]
fn a_terse_catalog_is_enough() {
    for (request, expected) in [
        ("Refund $25.50 for order B77", Some("refund")),
        ("Please email the buyer", Some("send_email")),
        ("I moved, change the delivery address", Some("change_address")),
        ("close my account", Some("close_account")),
        ("What is the capital of Peru?", None),
        ("hello", None),
        ("ok", None),
        ("", None),
    ] {
        assert_eq!(ask(request, &shop()).0.as_deref(), expected, "{request}");
    }
}

#[test]
fn an_empty_catalog_fits_nothing() {
    assert_eq!(choose("Where is order A1?", &[]).tool, None);
}

#[test]
fn values_go_to_the_arguments_that_the_request_names() {
    let (number, text) = (json!({ "type": "number" }), json!({ "type": "string" }));
    assert_eq!(
        arguments(
            "Refund $1,025.50 for order 7731",
            json!({ "order_id": text, "amount": number }),
            &["order_id"]
        ),
        serde_json::from_str::<Value>(r#"{ "order_id": "7731", "amount": 1025.50 }"#).unwrap()
    );
    assert_eq!(
        arguments("Book 2 rooms for 3 nights", json!({ "nights": number, "rooms": number }), &[]),
        json!({ "nights": 3, "rooms": 2 })
    );
    assert_eq!(
        arguments(
            "Find flights to New York from Oslo on 5th March, 2027",
            json!({ "origin": text, "destination": text, "date": text }),
            &["origin", "destination", "date"]
        ),
        json!({ "origin": "Oslo", "destination": "New York", "date": "2027-03-05" })
    );
    assert_eq!(
        arguments(
            "Mail the link https://a.example/x?y=1. Send it to bo@mail.example with the subject \"It's here\"",
            json!({ "to": text, "subject": text, "url": text, "body": text }),
            &["to", "subject", "body"]
        ),
        json!({ "to": "bo@mail.example", "subject": "It's here", "url": "https://a.example/x?y=1" })
    );
    assert_eq!(
        arguments(
            "Cancel orders A1, A2 and A3",
            json!({ "order_ids": { "type": "array", "items": text } }),
            &[]
        ),
        json!({ "order_ids": ["A1", "A2", "A3"] })
    );
}

#[test]
fn times_places_and_measures_are_read_whole() {
    let properties = json!({ "city": {}, "date": {}, "time": {}, "weight": { "type": "number" } });
    let filled = |request| arguments(request, properties.clone(), &[]);
    assert_eq!(
        filled("Collect a parcel in Paris, Texas from June 2, 2027 at 12:05 am, weight 3.5kg"),
        json!({ "city": "Paris, Texas", "date": "2027-06-02", "time": "00:05", "weight": 3.5 })
    );
    assert_eq!(filled("Collect a parcel at 7pm in January"), json!({ "time": "19:00" }));
    let id = json!({ "order_id": {} });
    assert_eq!(arguments("Please cancel 55812", id.clone(), &["order_id"]), json!({ "order_id": "55812" }));
    assert_eq!(arguments("请取消订单A1吧", id, &["order_id"]), json!({ "order_id": "A1" }));
}

#[test]
fn a_request_may_be_in_another_language_than_the_catalog() {
    for request in
        ["我要退款", "Quiero un reembolso", "환불 해줘", "Tôi muốn hoàn tiền", "Je veux un remboursement"]
    {
        assert_eq!(ask(request, &shop()).0.as_deref(), Some("refund"), "{request}");
    }
}

#[test]
fn enum_values_and_flags_are_filled_when_named() {
    let properties = json!({
        "cabin": { "enum": ["economy", "premium economy", "business"] },
        "dry_run": { "type": "boolean" },
    });
    let filled = |request| arguments(request, properties.clone(), &[]);
    assert_eq!(filled("Upgrade the seat to Premium Economy"), json!({ "cabin": "premium economy" }));
    assert_eq!(filled("Book a seat, not business, dry_run=true"), json!({ "dry_run": true }));
    assert_eq!(filled("Book a seat in economy or business"), json!({}));
}

#[test]
fn a_doubtful_value_is_left_out() {
    let amount = json!({ "amount": { "type": "integer", "maximum": 100 } });
    for request in [
        "Refund 10 or 20",
        "Refund 10%",
        "Refund 2 million",
        "Refund 1.5",
        "Refund .5",
        "Refund 101",
        "Refund 12,50",
    ] {
        assert_eq!(arguments(request, amount.clone(), &["amount"]), json!({}), "{request}");
    }
    for request in ["Book it on 03/04/2027", "Book it on May 5", "Book it on February 30, 2027"] {
        assert_eq!(arguments(request, json!({ "date": {} }), &["date"]), json!({}), "{request}");
    }
}

#[test]
fn a_date_is_not_written_in_a_layout_that_the_schema_rules_out() {
    for date in [json!({ "description": "As MM/DD/YYYY" }), json!({ "format": "date-time" })] {
        assert_eq!(arguments("Book it on 2027-03-04", json!({ "date": date }), &["date"]), json!({}));
    }
}

#[test]
fn a_huge_request_is_read_at_both_ends() {
    let request = format!("Look up the status of this order. {} It is order A1.", "é lorem ".repeat(500_000));
    assert_eq!(ask(&request, &shop()).1.arguments.get("order_id"), Some(&json!("A1")));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_input_gives_a_consistent_choice(request in "\\PC{0,80}", name in "\\PC{0,20}", key in "\\PC{0,8}") {
        let properties = json!({ &key: { "enum": [name, null], "items": 3 } });
        let schema = json!({ "required": [key, 1], "properties": properties });
        let (tool, choice) = ask(&request, &json!([[name, request, schema], ["", "", []]]));
        prop_assert!((0.0..=1.0).contains(&choice.confidence));
        if choice.tool == Some(0) {
            prop_assert_ne!(choice.arguments.contains_key(&key), choice.missing.contains(&key));
        } else {
            prop_assert!(choice.arguments.is_empty() && choice.missing.is_empty(), "{:?}", tool);
        }
    }
}
