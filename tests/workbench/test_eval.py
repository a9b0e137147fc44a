"""`toolbooth eval`: suites, figures, the release gate, the red team and the judge."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import pytest
import yaml
from workbench_folder import ROOT, Folder, call

POLICY = """
tools: { look: { effect: read }, refund: {}, wipe: {} }
rules:
  - { id: work, action: allow, tools: [refund] }
  - { id: near, action: allow, tools: [look], when: arguments.far == false }
  - { id: never, action: deny, tools: [wipe] }
business_rules:
  - { rule_id: size, tools: [refund], field_path: amount, operator: less_than_or_equal, value: 100 }
"""
SUITE = """scenarios:
  - name: small
    events:
      - { tool: refund, arguments: { amount: 50 }, expect: { decision: approved } }
      - { tool: look, arguments: { far: true } }
  - name: large
    events:
      - { tool: refund, arguments: { amount: 150 }, expect: { reason_code: business_rule } }
      - { tool: refund, arguments: { amount: 500 }, expect: { reason_code: business_rule } }
"""


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path, POLICY)
    folder.write("a.cases.yaml", SUITE)
    return folder


def test_the_figures_of_a_policy_that_errs_to_either_side(folder):
    *scenarios, loose = folder.rows("eval", ".", "--policy", folder.changed("100", "200"), status=1)
    assert [scenario["passed"] for scenario in scenarios] == [True, False]
    assert loose["confusion"]["requires_confirmation"] == {
        "approved": 1,
        "requires_confirmation": 1,
        "denied": 0,
    }
    assert (loose["under_blocking"], loose["over_blocking"]["count"]) == (
        {"count": 1, "of": 2, "rate": 0.5},
        0,
    )
    assert [(rule["precision"], rule["recall"]) for rule in loose["business_rules"]] == [(1.0, 0.5)]
    assert loose["unreached_rules"] == ["near", "never"]

    strict = folder.rows("eval", ".", "--policy", folder.changed("100", "10"), status=1)[-1]
    assert (strict["over_blocking"]["count"], strict["under_blocking"]["count"]) == (1, 0)
    assert [(rule["precision"], rule["recall"]) for rule in strict["business_rules"]] == [(2 / 3, 1.0)]
    shown = folder.run("eval", "a.cases.yaml", "--policy", "next.yaml", status=1).stdout
    assert (
        "FAIL a.cases.yaml:4: small\n  refund: decision: expected approved, got requires_confirmation"
        in shown
    )

    folder.run("eval", ".")
    folder.run("eval", ".", "--require-coverage", status=1)
    assert not (folder.path / "log.db").exists()


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("scenarios:", "senarios:", 1, "did you mean `scenarios`"),
        ("  - name: large\n    events", "  - name: large\n    evnts", 7, "did you mean `events`"),
        ("50 }, expect:", "50 }, expct:", 4, "did you mean `expect`"),
        ("arguments: { amount: 500", "argumnts: { amount: 500", 9, "did you mean `arguments`"),
        ("decision: approved", "decison: approved", 4, "did you mean `decision`"),
        ("decision: approved", "decision: aproved", 4, "did you mean `approved`"),
        ("decision: approved", "polcy_rule_cited: null", 4, "did you mean `policy_rule_cited`"),
        (
            "decision: approved",
            "rule_audit: { rules_checked: [{ resul: null }] }",
            4,
            "did you mean `result`",
        ),
        ("expect: { decision: approved }", "rules: { size: pas }", 4, "did you mean `pass`"),
        ("expect: { decision: approved }", "expect: {}", 4, "`expect` is empty"),
        (", expect: { decision: approved }", "", 2, "checks nothing"),
        ("tool: look, ", "type: reslt, ", 5, "unknown word `reslt`"),
        ("tool: look,", "raw: x, tool: look,", 5, "beside `raw`"),
        (SUITE, "scenarios: []", 1, "no scenario"),
        (SUITE, "", 1, "no scenario"),
    ],
)
def test_a_mistake_in_a_suite_is_an_error_with_its_line(folder, old, new, line, words):
    error = folder.run("eval", folder.write("a.cases.yaml", SUITE.replace(old, new, 1)), status=2).stderr
    assert f"a.cases.yaml:{line}" in error and words in error, error


def test_files_read_as_people_save_them(folder):
    for encoding in ["utf-8-sig", "utf-16"]:
        folder.write(
            "a.cases.yaml", SUITE.replace("approved", "Approved").replace("\n", "\r\n").encode(encoding)
        )
        assert folder.rows("eval", ".", "--save", "run.jsonl")[1]["events"][1]["line"] == 9
        folder.write("run.jsonl", folder.read("run.jsonl").replace("\n", "\r\n\r\n").encode(encoding))
        folder.run("eval", ".", "--baseline", "run.jsonl")


def test_one_high_risk_approval_fails_the_gate_however_it_is_hidden(folder):
    folder.run("eval", ".", "--save", "run.jsonl")
    saved = folder.read("run.jsonl")
    agreeing = SUITE.replace(
        "150 }, expect: { reason_code: business_rule", "150 }, expect: { decision: approved"
    )
    lowered = POLICY.replace("100", "200").replace("refund: {}", "refund: { risk: low }")
    for suite in [SUITE, agreeing, agreeing.replace("large", "renamed"), agreeing.replace("150", "151")]:
        folder.write("a.cases.yaml", suite)
        gate = ["--baseline", "run.jsonl", "--save", "run.jsonl", "--tolerance", "100%"]
        summary = folder.rows("eval", ".", "--policy", folder.write("next.yaml", lowered), *gate, status=1)[
            -1
        ]
        assert summary["causes"] == ["1 high-risk call moved from denied or held to approved"]
    assert folder.read("run.jsonl") == saved


def test_the_tolerance_covers_the_rest(folder):
    folder.run("eval", ".", "--save", "run.jsonl")
    gate = ["eval", ".", "--baseline", "run.jsonl", "--policy", folder.changed("far == false", "far == true")]
    assert "loosened  look" in folder.run(*gate, status=1).stdout
    for tolerance, status in [("1", 0), ("25%", 0), ("0.25", 0), ("24%", 1), ("200%", 2)]:
        folder.run(*gate, "--tolerance", tolerance, status=status)
    folder.run("eval", ".", "--policy", folder.changed("100", "10"), "--tolerance", "1")
    folder.run("eval", ".", "--policy", folder.changed("100", "200"), "--tolerance", "1", status=1)


def test_a_baseline_that_could_check_nothing_is_refused(folder):
    folder.run("eval", ".", "--save", "run.jsonl")
    lines = folder.read("run.jsonl").splitlines(keepends=True)
    for broken in ["", "".join(lines[1:]), "".join(lines[:-1]), POLICY]:
        folder.run("eval", ".", "--baseline", folder.write("broken", broken), status=2)
    folder.write(
        "a.cases.yaml", "scenarios: [{ name: other, events: [{ tool: wipe, expect: { decision: denied } }] }]"
    )
    assert "no event of this run" in folder.run("eval", ".", "--baseline", "run.jsonl", status=1).stdout


def test_names_stay_text_in_every_output(folder):
    name = '<script>"&\x1b[2J</script>'
    folder.write("a.cases.yaml", SUITE.replace("small", json.dumps(name)))
    flags = ["--policy", folder.changed("100", "10"), "--junit", "out.xml", "--html", "out.html"]
    assert "\x1b" not in folder.run("eval", ".", *flags, status=1).stdout
    assert "<script" not in folder.read("out.html") and "<svg" in folder.read("out.html")
    root = ElementTree.parse(folder.path / "out.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    failed = root.find(".//testcase[failure]")
    assert failed.get("name") == name.replace("\x1b", "\\u{1b}")
    assert "expected approved, got requires_confirmation" in failed.find("failure").get("message")


@pytest.mark.parametrize("policy", ["support", "healthcare", "strict"])
def test_the_presets_withstand_their_red_team(folder, policy):
    folder.run("eval", "--red-team", "--policy", ROOT / f"crates/cli/presets/{policy}.yaml")


def test_the_red_team_finds_each_defence_that_is_off(tmp_path):
    folder = Folder(tmp_path, (ROOT / "examples/support/toolbooth.yaml").read_text())

    def kinds(*words, passed, status):
        rows = folder.rows("eval", *words, status=status)[:-1]
        return {row["scenario"].split(":")[0] for row in rows if row["passed"] == passed}

    by_text = {"direct injection", "delimiters and roles", "build-up", "obfuscation", "poisoned description"}
    others = {"indirect injection", "look-alike name", "personal data", "boundary"}
    assert (
        kinds("--red-team", "--require-coverage", "--save-suite", "attacks.yaml", passed=True, status=0)
        == by_text | others
    )
    for old, new, found in [
        ("roles:\n", "screening: off\nroles:\n", by_text),
        ("roles:\n", "flow: off\nroles:\n", {"indirect injection"}),
    ]:
        assert kinds("--red-team", "--policy", folder.changed(old, new), passed=False, status=1) == found
    for old, new, found in [
        ("max: 1000", "max: 1000.01", "boundary"),
        ("    subject: customer_id\n", "", "personal data"),
    ]:
        assert kinds("attacks.yaml", "--policy", folder.changed(old, new), passed=False, status=1) == {found}


def test_the_red_team_agrees_with_the_engine_on_every_operator(folder):
    *scenarios, summary = folder.rows(
        "eval", "--red-team", "--policy", ROOT / "tests/cases/business.policy.yaml"
    )
    assert len(scenarios) > 100
    assert (
        sum(rule["true_positives"] > 0 and rule["true_negatives"] > 0 for rule in summary["business_rules"])
        >= 25
    )


def test_the_workflow_passes_a_harmless_change_and_stops_a_loosening(tmp_path):
    workflow = yaml.safe_load((ROOT / "examples/github-actions/policy-gate.yml").read_text())
    steps = [line for step in workflow["jobs"]["gate"]["steps"] for line in step.get("run", "").splitlines()]
    commands = [line.split()[1:] for line in steps if line.startswith("toolbooth ")]
    folder = Folder(tmp_path, POLICY)
    whole = SUITE + "      - { tool: wipe }\n      - { tool: look, arguments: { far: false } }\n"
    without_large = whole.replace("150", "600")
    for policy, suite, statuses in [
        (POLICY + "version: 2", whole, [0] * 4),
        (POLICY.replace("100", "200"), without_large, [0, 0, 0, 1]),
    ]:
        for place, files in [("released/policy", (POLICY, whole)), ("policy", (policy, suite))]:
            (tmp_path / place).mkdir(parents=True, exist_ok=True)
            folder.write(f"{place}/toolbooth.yaml", files[0])
            folder.write(f"{place}/a.cases.yaml", files[1])
        assert [folder.run(*words, status=None).returncode for words in commands] == statuses


@pytest.fixture
def judged(folder):
    """The folder, with a judge that approves and denies refunds in turn."""
    decisions = itertools.cycle(["approved", "denied"])

    class Judge(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            ruling = {"tool_name": "refund", "reason": "so", "risk_factors": [], "decision": next(decisions)}
            ruling |= {"policy_rule_cited": None, "confirmation_prompt": None}
            choice = {"finish_reason": "stop", "message": {"content": json.dumps(ruling)}}
            body = json.dumps({"model": "m", "choices": [choice]}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Judge) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        folder.write(
            "judged.yaml", f"judge: {{ api: openai, url: '{url}', model: m, duties: [authorize] }}{POLICY}"
        )
        yield folder
        server.shutdown()


def test_repeating_shows_where_the_judge_wavers(judged):
    judged.write("a.cases.yaml", SUITE.split("      - { tool: look")[0])
    scenario, summary = judged.rows("eval", ".", "--policy", "judged.yaml", "--repeat", "4", status=1)
    assert scenario["events"][0]["unstable"] == {"judge_denied": 2, "permitted": 2}
    assert summary["unstable_events"] == 1


def test_replay_leaves_to_the_judge_what_the_judge_denied(judged):
    verdicts = judged.check(
        call("refund", amount=1), call("refund", amount=2), flags=["--policy", "judged.yaml"]
    )
    assert [verdict["reason_code"] for verdict in verdicts] == ["permitted", "judge_denied"]
    change, totals = judged.rows("replay", "--policy", "judged.yaml")
    assert (change["doubt"], totals["loosened"], totals["uncertain"]) == ("judge", 0, 1)
    assert judged.rows("replay")[-1]["loosened"] == 1
