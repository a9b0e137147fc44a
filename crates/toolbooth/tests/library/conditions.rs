//! The added functions on hostile input, and conditions over sessions too long for a file of cases.

use serde_json::{Value, json};

use crate::{check, code, dry};

/// `None` where the condition cannot be evaluated.
fn evaluate(when: &str, x: impl Into<Value>) -> Option<bool> {
    let policy = json!({ "screening": "off", "tools": { "t": {} }, "rules": [{ "id": "r", "action": "deny", "tools": ["t"], "when": when }] });
    let verdict = check(&dry(&policy.to_string()), json!({ "tool": "t", "arguments": { "x": x.into() } }));
    assert_ne!(verdict.reason_code.as_str(), "guard_unavailable", "{}", verdict.reason);
    (verdict.reason_code.as_str() != "rule_error").then_some(verdict.reason_code.as_str() == "prohibited")
}

#[test]
fn a_command_is_found_however_it_is_wrapped() {
    let runs_rm = |line: &str| evaluate("'rm' in shell_commands(arguments.x)", line);
    for line in [
        "ls; /bin/rm x",
        "r''m x",
        "\\rm x",
        "echo \"$(rm x)\"",
        "echo `rm x`",
        "cat <(rm x)",
        "a=$(rm x)",
        "echo ${a:-$(rm x)}",
        "sudo -u root env A=1 timeout -s KILL 5 rm x",
        "bash -lc 'cd /; rm x'",
        "eval 'rm x'",
        "ls | xargs -n 1 rm",
        "find . -exec rm {} \\;",
        "f() { rm x; }",
        "if true; then :; else rm x; fi",
        "cat <<E\n$(rm x)\nE",
        "[[ -n $(rm x) ]]",
        "trap 'rm x' EXIT",
        "echo $(( $(rm x) + 1 ))",
    ] {
        assert_eq!(runs_rm(line), Some(true), "{line}");
    }
    for line in [
        "grep 'rm -rf' notes",
        "echo rm",
        "cat <<'E'\n$(rm x)\nE",
        "command -v rm",
        "git commit -m \"$(cat <<'E'\nrm (old) files\nE\n)\"",
    ] {
        assert_eq!(runs_rm(line), Some(false), "{line}");
    }
    for line in [
        "$CMD x",
        "{rm,x}",
        "/bin/r? x",
        "$'\\x72m' x",
        "echo rm | sh",
        "sh -c \"$A\"",
        "env -S 'rm x'",
        "ls | xargs sudo",
        "echo 'open",
    ] {
        assert_eq!(runs_rm(line), None, "{line}");
    }
    assert_eq!(evaluate("shell_commands(arguments.x).all(c, c == 'ls')", "./ls"), Some(false));
    assert_eq!(
        evaluate("shell(arguments.x).exists(c, 'out' in c.writes && '-l' in c.args)", "ls -l 2>&1 >out"),
        Some(true)
    );
}

#[test]
fn deep_nesting_is_refused_and_never_crashes() {
    let nested = |open: &str, close: &str, depth| format!("{}a{}", open.repeat(depth), close.repeat(depth));
    let shell = [
        ("$(", ")"),
        ("${a:-", "}"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("if ", "; then a; fi"),
        ("\"$(echo ", ")\""),
        ("$((", "))"),
        ("sudo ", ""),
    ];
    for (open, close) in shell {
        for (close, depth) in [(close, 40), (close, 3_000), ("", 40), ("", 3_000), ("", 40_000)] {
            let line = nested(open, close, depth);
            assert_ne!(evaluate("'rm' in shell_commands(arguments.x)", line), Some(true), "{open}");
        }
    }
    assert_eq!(
        evaluate("shell_commands(arguments.x) == []", format!("[[ {}a ]]", "! ".repeat(9_000))),
        Some(true)
    );
    assert_eq!(evaluate("sql(arguments.x).read_only", format!("SELECT {}", nested("(", ")", 5_000))), None);
    assert_eq!(
        evaluate("sql(arguments.x).read_only", format!("SELECT 1{}", "+1".repeat(20_000))),
        Some(true)
    );
}

#[test]
fn sql_that_writes_is_never_read_only() {
    for text in [
        "SELECT 1; DROP TABLE t",
        "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
        "SELECT * INTO u FROM t",
        "EXPLAIN ANALYZE DELETE FROM t",
        "SELECT * FROM t FOR UPDATE",
        "SELECT pg_terminate_backend(1)",
        "SELECT 1 /*! ; DROP TABLE t */",
        "SELECT 'a\\'; DROP TABLE t; -- '",
        "SELECT 'a\\''; DROP TABLE t; -- '",
        "",
    ] {
        assert_ne!(evaluate("sql(arguments.x).read_only", text), Some(true), "{text}");
    }
    assert_eq!(evaluate("sql(arguments.x).read_only", "SELECT 'drop; it' FROM `t` -- delete"), Some(true));
    assert_eq!(
        evaluate("sql(arguments.x).tables == ['t']", "WITH r AS (SELECT * FROM T) SELECT * FROM r"),
        Some(true)
    );
    for text in [
        "WITH users AS (SELECT * FROM users) SELECT * FROM users",
        "SELECT (SELECT 1 FROM main.Users)",
        "DROP TABLE users",
    ] {
        assert_eq!(evaluate("'users' in sql(arguments.x).tables", text), Some(true), "{text}");
    }
}

#[test]
fn paths_and_hosts_are_read_as_their_users_would() {
    for (path, expected) in [
        ("/srv/a/./b", Some(true)),
        ("/srv/a/../b", Some(false)),
        ("/srv/ab", Some(false)),
        ("b", None),
        ("~/a", None),
        ("/srv/a/..\\..", None),
        (&"/srv/a".repeat(1000), None),
    ] {
        assert_eq!(evaluate("path_within(arguments.x, '/srv/a')", path), expected, "{path}");
    }
    assert_eq!(evaluate("path_within(arguments.x, 'src')", "../src/a"), Some(false));
    for (url, expected) in [
        ("HTTPS://A.example.:8/x", Some(true)),
        ("https://a.example@b.example", Some(false)),
        ("https://a.example\\@b.example", None),
        ("a.example", None),
    ] {
        assert_eq!(evaluate("url_host(arguments.x) == 'a.example'", url), expected, "{url}");
    }
}

#[test]
fn cost_is_bounded_and_nan_is_no_number() {
    let long: Vec<u32> = (0..4_000).collect();
    assert_eq!(evaluate("arguments.x.all(a, arguments.x.all(b, true))", long.clone()), None);
    assert_eq!(evaluate("sum(arguments.x) == 7998000", long), Some(true));
    assert_eq!(evaluate("double(arguments.x) > 5", "NaN"), None);
    assert_eq!(evaluate("1 / arguments.x < 5", 0), None);
}

#[test]
fn history_that_is_not_read_never_loosens_a_verdict() {
    let booth = dry("
tools: { secret: {}, other: {}, by_tool: {}, by_argument: {}, recent: {} }
rules:
  - { id: all, action: allow, tools: ['*'] }
  - { id: a, action: deny, tools: [by_tool], when: \"session.calls.exists(c, c.tool == 'secret' && c.arguments.n == arguments.n)\" }
  - { id: b, action: deny, tools: [by_argument], when: 'session.calls.exists(c, has(c.arguments.n) && c.arguments.n == -1)' }
  - { id: c, action: deny, tools: [recent], when: 'size(session.calls) > 1100 && session.calls.exists(c, has(c.arguments.last))' }
");
    assert_eq!(
        code(&booth, json!({ "tool": "secret", "call_id": "first", "arguments": { "n": -1 } })),
        "permitted"
    );
    (0..1_100).for_each(|n| {
        assert_eq!(code(&booth, json!({ "tool": "other", "arguments": { "n": n } })), "permitted")
    });
    assert_eq!(code(&booth, json!({ "tool": "by_argument" })), "rule_error");
    assert_eq!(code(&booth, json!({ "tool": "by_tool", "arguments": { "n": -1 } })), "prohibited");
    assert_eq!(
        code(&booth, json!({ "tool": "by_tool", "arguments": { "n": 2, "last": true } })),
        "permitted"
    );
    assert_eq!(code(&booth, json!({ "tool": "recent" })), "prohibited");
    assert_eq!(code(&booth, json!({ "tool": "secret", "call_id": "first" })), "duplicate_call");
}

#[test]
fn a_search_gives_the_same_answer_however_far_back_it_must_go() {
    let booth = dry(r#"
        tools: { note: {}, once: {}, twice: {} }
        rules:
          - { id: all, action: allow, tools: ["*"] }
          - id: seen
            action: deny
            tools: [once]
            when: session.calls.exists(c, c.tool == 'note' && c.arguments.n == arguments.n)
          - id: seen-twice
            action: deny
            tools: [twice]
            when: "!session.calls.exists_one(c, c.tool == 'note' && c.arguments.n == arguments.n)"
    "#);
    let call =
        |tool, n: usize| check(&booth, json!({ "tool": tool, "arguments": { "n": n } })).reason_code.as_str();
    for calls in 1..=30 {
        call("note", (calls - 1) % 20);
        for n in 0..21 {
            let times = (0..calls).filter(|earlier| earlier % 20 == n).count();
            assert_eq!(call("once", n), if times > 0 { "prohibited" } else { "permitted" }, "{n} of {calls}");
            assert_eq!(
                call("twice", n),
                if times == 1 { "permitted" } else { "prohibited" },
                "{n} of {calls}"
            );
        }
    }
}

#[test]
fn a_policy_knows_which_context_it_can_read() {
    let read = |rest: &str| {
        let policy: toolbooth::Policy = format!("tools: {{ t: {{}} }}\n{rest}").parse().unwrap();
        ["a", "b", "cwd"]
            .into_iter()
            .filter(|member| policy.reads_context(member))
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (when, expected) in [
        ("arguments.a == principal.b", ""),
        ("has(context.a) && context['b'].c == 1", "a b"),
        ("path_within(arguments.path, '/app')", "cwd"),
        ("'a' in context", "a b cwd"),
        ("context[arguments.which] == 1", "a b cwd"),
        ("size(hazards) == 0", "a b cwd"),
    ] {
        assert_eq!(
            read(&format!("rules: [{{ id: r, action: allow, tools: [t], when: \"{when}\" }}]")),
            expected,
            "{when}"
        );
    }
    let rule = "rule_id: r, rule_description: d, operator: equals, field_path: $context.a, value: { from: $context.b }";
    assert_eq!(read(&format!("rules: []\nbusiness_rules: [{{ {rule} }}]")), "a b");
}
