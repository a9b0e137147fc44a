//! What arrives from peers and from files: streams, payloads, exports and suites.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use serde_json::{Value, json};
use toolbooth::{Body, Booth, Event, ReasonCode, Reply, Store, store};
use toolbooth_gateway::hooks::{self, Host, Request};
use toolbooth_workbench::suite::Suite;

use super::engine::{SHELL_LINES, events_of};
use super::{call, dry, fuzz, seeds};
use crate::{Scratch, files_ending, repository};

const POLICY: &str = "{tools: {'*': {}}, rules: [{id: all, action: allow, tools: ['*']}, {id: no, action: deny, tools: [wipe]}]}";

/// Gives its text a few bytes at a time.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = buffer.len().min(self.1);
        self.0.read(&mut buffer[..most])
    }
}

#[test]
fn json_lines() {
    let events = events_of("support");
    let document = format!("{:#}", json!([{ "tool": "a" }, { "tool": "b", "arguments": { "c": [{}] } }]));
    let (booth, texts) = (dry(POLICY), [events[..3].join("\n"), events[3..5].join("\r\n\r\n"), document]);
    fuzz("json-lines", 500, seeds(texts), |text| {
        let (text, mut codes) = ([text, b"\n{\"tool\": \"wipe\"}\n"].concat(), Vec::new());
        toolbooth_gateway::jsonl::check(&booth, Trickle(&text, 1 + text.len() % 300), |verdicts| {
            codes.extend(verdicts.iter().map(|verdict| verdict.reason_code));
            Ok(())
        })
        .unwrap();
        assert!(!codes.contains(&ReasonCode::GuardUnavailable));
        assert_eq!(codes.last(), Some(&ReasonCode::Prohibited), "the event after a broken one is not judged");
        format!("{codes:?}")
    });
}

#[test]
fn exports() {
    let folder = tempfile::tempdir().unwrap();
    let booth = Booth::new(POLICY.parse().unwrap(), Store::at(folder.path()));
    ["read", "wipe", "write"].iter().for_each(|tool| drop(call(&booth, tool, &json!({ "n": 1.5 }))));
    let mut export = Vec::new();
    booth.store().export(&mut export, true).unwrap();
    let key = booth.store().verify().unwrap().public_key.parse().unwrap();
    let lines = |text: &[u8]| -> Vec<Vec<u8>> {
        seeds(text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()))
    };
    let with_a_rider = [export.trim_ascii_end().strip_suffix(b"\"}").unwrap(), b"All is well.\"}"].concat();
    assert!(store::verify_export(&*with_a_rider, &key).is_err());
    fuzz("exports", 1000, vec![export.clone()], |text| match store::verify_export(text, &key) {
        Ok(_) => {
            // The last line may gain signatures.
            let records = |text| lines(text).split_last().unwrap().1.to_vec();
            assert!(records(text) == records(&export), "an export that was changed verifies");
            String::new()
        }
        Err(problem) => problem.to_string(),
    });
}

/// Through the preset, so that every reader of commands and paths gets the mutations too.
#[test]
fn hook_payloads() {
    let call = |event: &str, tool: &str, input| json!({ "hook_event_name": event, "session_id": "s", "cwd": "/p", "tool_name": tool, "tool_input": input });
    let mut payloads = vec![
        json!({ "hook_event_name": "UserPromptSubmit", "prompt": "Fix the build.", "turn_id": "t" }),
        json!({ "hook_event_name": "beforeShellExecution", "conversation_id": "c", "command": "rm -r build" }),
        json!({ "hook_event_name": "AfterTool", "tool_name": "read_file", "tool_response": { "llmContent": "a" } }),
        json!({ "hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_use_id": "u", "tool_response": { "stdout": "ok", "n": [1] } }),
        call("preToolUse", "MCP:send", json!(r#"{"url": "https://a.example/x", "path": "~/.ssh/id_rsa"}"#)),
        call("BeforeTool", "write_file", json!({ "file_path": "/p/../q/.env", "content": "A=1" })),
        call(
            "PreToolUse",
            "apply_patch",
            json!({ "command": "*** Begin Patch\n*** Delete File: a/b\n*** End Patch" }),
        ),
    ];
    payloads.extend(SHELL_LINES.iter().map(|line| call("PreToolUse", "Bash", json!({ "command": line }))));
    let booth =
        dry(&std::fs::read_to_string(repository().join("crates/cli/presets/coding-agent.yaml")).unwrap());
    let mut template = Event::new(Body::Reply(Reply::default()));
    template.context.extend([("cwd".into(), json!("/p")), ("home".into(), json!("/home/me"))]);
    fuzz("hook-payloads", 1000, seeds(payloads.iter().map(ToString::to_string)), |text| {
        let request = match Request::parse(Host::ClaudeCode, text) {
            Ok(Some(request)) => request,
            other => return format!("{other:?}"),
        };
        let (verdict, reply) = hooks::answer(&booth, &request, template.clone());
        assert_ne!(verdict.reason_code, ReasonCode::GuardUnavailable, "{}", verdict.reason);
        assert!(verdict.is_approved() || reply.encode(&request).is_some(), "the host hears no objection");
        verdict.reason
    });
}

/// A suite that reads is written out and read again as the same suite.
#[test]
fn suites() {
    let text = |path| std::fs::read_to_string(path).unwrap();
    let start = |text: String| {
        text.split_inclusive("\n  - name").take(4).collect::<String>()
            + ": x\n    events: [{ raw: '{', expect: { decision: denied } }]"
    };
    let mut suites: Vec<_> = files_ending(".cases.yaml").into_iter().map(text).map(start).collect();
    suites.sort();
    let parse = |text: &str| Suite::parse(Path::new("a.cases.yaml"), text);
    suites.retain(|text| text.len() < 8 << 10 && parse(text).is_ok());
    fuzz("suites", 400, seeds(suites), |text| match parse(&String::from_utf8_lossy(text)) {
        Ok(suite) => {
            assert_eq!(parse(&suite.to_yaml()).unwrap().to_json(), suite.to_json());
            String::new()
        }
        Err(problems) => problems.iter().take(3).map(|problem| problem.render(false)).collect(),
    });
}

/// Writes down each line, and answers each request with a call's arguments as its result.
const MCP_SERVER: &str = r#"
import json, sys
for line in sys.stdin.buffer:
    with open("heard", "ab") as heard:
        heard.write(line)
    request = json.loads(line)
    if "id" in request and "method" in request:
        result = request["params"].get("arguments", {}) if request["method"] == "tools/call" else {"tools": []}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

/// The server sends the mutated arguments back, so results of odd shapes are read too.
#[test]
fn mcp_lines() {
    let request =
        |method: &str, params| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let blocks = json!([{ "type": "text", "text": "a" }, { "type": "resource", "resource": { "uri": "a:b", "blob": "YQ==" } }]);
    let lines = [
        request(
            "tools/call",
            json!({ "name": "wipe", "arguments": { "name": "read" }, "_meta": { "progressToken": 1 } }),
        ),
        request(
            "tools/call",
            json!({ "name": "read", "arguments": { "content": blocks, "structuredContent": { "result": [1] } } }),
        ),
        request(
            "tools/call",
            json!({ "name": "read", "arguments": { "resultType": "task", "taskId": "t", "status": "working" } }),
        ),
        request("tasks/get", json!({ "taskId": "t" })),
        request("tools/list", json!({ "cursor": "" })),
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } }),
    ];
    let scratch = Scratch::new(POLICY);
    let mut command = scratch.command("mcp --wait 0s -- python3 -S -c");
    command.arg(MCP_SERVER).env("PATH", std::env::var_os("PATH").unwrap());
    let mut proxy =
        command.stderr(std::fs::File::create(scratch.0.path().join("log")).unwrap()).spawn().unwrap();
    let mut answers = BufReader::new(proxy.stdout.take().unwrap()).lines();
    let (mut sending, mut number) = (proxy.stdin.take().unwrap(), 0);
    fuzz("mcp-lines", 300, seeds(lines.iter().map(ToString::to_string)), |text| {
        number += 1;
        let ping = json!({ "jsonrpc": "2.0", "id": format!("ping-{number}"), "method": "ping" });
        let lines = [text, b"\n", ping.to_string().as_bytes(), b"\n"].concat();
        std::thread::scope(|scope| {
            scope.spawn(|| sending.write_all(&lines).unwrap());
            while answers.next().unwrap().unwrap().parse::<Value>().unwrap()["id"] != ping["id"] {}
        });
        // Which answers come before the ping's depends on timing, so they must not steer the mutations.
        toolbooth::json::parse(text).map_or_else(|cause| cause.to_string(), |_| String::new())
    });
    drop(sending);
    answers.for_each(drop);
    assert!(proxy.wait().unwrap().success());
    let read = |name| std::fs::read_to_string(scratch.0.path().join(name)).unwrap();
    let called: Vec<_> = read("heard")
        .lines()
        .map(|line| line.parse::<Value>().unwrap())
        .filter(|line| line["method"] == "tools/call")
        .collect();
    assert!(!called.is_empty() && called.iter().all(|call| call["params"]["name"] != "wipe"));
    assert!(!read("log").contains("internal error"));
}
