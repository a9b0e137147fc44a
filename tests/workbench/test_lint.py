"""What `toolbooth lint` finds by reasoning about rules and catalogs, and what it must leave alone."""

import pytest
from workbench_folder import ROOT, Folder

CATALOG = """tools:
  pay: { parameters: { properties: { n: { type: number, maximum: 900 }, kind: { enum: [a, b] }, to: {} } } }
  look: { effect: read }
"""
WAY_OUT = """tools:
  get_customer: { effect: read, access_level: pii, trusted: true }
  read_inbox: { effect: read }
  send_message: { targets: [to] }
rules: [{ id: all, action: allow, tools: ["*"] }]
"""


def rules(*pairs):
    lines = [
        f'  - {{ id: r{n}, action: {action}, tools: [pay], when: "{when}" }}\n'
        for n, (action, when) in enumerate(pairs)
    ]
    return CATALOG + "rules:\n" + "".join(lines).replace("$", "arguments.")


def section(name, *items):
    key = "rule_id" if name == "business_rules" else "id"
    listed = "".join(f"  - {{ {key}: r{n}, tools: [pay], {item} }}\n" for n, item in enumerate(items))
    return f"{CATALOG}rules: []\n{name}:\n{listed}"


def blockers(*items):
    return section("business_rules", *[f"field_path: n, operator: {item}" for item in items])


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (rules(("allow", "$n > 100 && $n < 50")), "`r0` is unreachable"),
        (rules(("deny", "$n > 900")), "`r0` is unreachable"),
        (rules(("deny", "$kind == 'c'")), "`r0` is unreachable"),
        (rules(("deny", "tool == 'look'")), "`r0` is unreachable"),
        (rules(("allow", "$n > 500"), ("deny", "100 < $n")), "`r0` is shadowed by `r1`"),
        (
            rules(("allow", "$kind == 'a' && $n < 5"), ("confirm", "$kind in ['a', 'b']")),
            "`r0` is shadowed by `r1`",
        ),
        (rules(("allow", "$n <= 10"), ("allow", "$n < 20")), "`r0` is shadowed by `r1`"),
        (rules(("deny", "size($to) > 3"), ("deny", "size( $to )>3")), "`r1` is shadowed by `r0`"),
        (rules(("allow", "$n >= 5"), ("deny", "!($n < 5)")), "`r0` contradicts `r1`"),
        (blockers("less_than, value: 10", "greater_than, value: 10"), "`r1` contradicts `r0`"),
        (blockers("exists", "not_exists"), "`r1` contradicts `r0`"),
        (blockers("greater_than, value: 900"), "contradicts its tool's `parameters`"),
        (section("limits", "window: 1h, max: 50", "window: 24h, max: 20"), "`r0` is shadowed by `r1`"),
        (WAY_OUT + "flow: off", "`send_message` is an open way out"),
        (WAY_OUT.replace("[to]", "[]"), "`send_message` is an open way out"),
        (WAY_OUT.replace("targets: [to]", ""), "`send_message` is an open way out"),
        (WAY_OUT.replace("read_inbox", "delete_inbox"), "declared a read"),
        (WAY_OUT.replace("get_customer", "fetch_url"), "its results are trusted"),
        (WAY_OUT.replace("targets: [to]", "effect: destructive, targets: [to]"), "allows every call of it"),
        (rules(("confirm, by: user", "$n > 5"), ("confirm", "$n > 5")), "`r0` is shadowed by `r1`"),
        (rules(("confirm, by: user", "$n > 5"), ("confirm", "$n > 100")), None),
        (rules(("deny", "$to != true && $to != false")), None),
        (rules(("allow", "$n <= 100"), ("deny", "$n > 100")), None),
        (rules(("allow", "$n >= 100"), ("deny", "$n > 100")), None),
        (rules(("allow", "$n > 1 && $n < 1.001")), None),
        (rules(("allow", "size($to) > 3"), ("deny", "size($to) > 4")), None),
        (rules(("deny", "$to != 'other' && $to != 'x'")), None),
        (rules(("allow", "!has($n) || $n > 900")), None),
        (rules(("allow", "$n > 500"), ("deny, risk_levels: [high]", "$n > 100")), None),
        (blockers("less_than_or_equal, value: 10", "greater_than_or_equal, value: 10"), None),
        (section("limits", "window: 1h, max: 5", "window: 24h, max: 20"), None),
        (WAY_OUT, None),
        (WAY_OUT.replace("access_level: pii, ", "") + "flow: off", None),
    ],
)
def test_a_warning_comes_exactly_where_it_is_due(tmp_path, policy, expected):
    warnings = Folder(tmp_path, policy).rows("lint", "--deny-warnings", status=2 if expected else 0)
    assert [(warning["severity"], expected in warning["message"]) for warning in warnings] == [
        ("warning", True)
    ] * bool(expected), warnings


def test_no_preset_or_example_has_a_warning(tmp_path):
    presets = [file for file in ROOT.glob("crates/cli/presets/*.yaml") if ".cases" not in file.name]
    for policy in [*presets, *ROOT.glob("examples/*/toolbooth.yaml")]:
        Folder(tmp_path, "").run("lint", "--deny-warnings", policy)
