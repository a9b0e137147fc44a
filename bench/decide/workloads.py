"""One set of rules in three languages, and the events that are judged by it."""

import json
import random
from dataclasses import dataclass
from typing import Any

from rig import Json

RULES_PER_TOOL = 5


@dataclass
class Rule:
    tool: str
    action: str
    role: str
    tests: list[tuple[str, str, Any]]


def rules(count: int) -> list[Rule]:
    """Five rules a tool, each with a role and one or two conditions."""
    made = []
    for first in range(0, count, RULES_PER_TOOL):
        tool = f"tool_{first // RULES_PER_TOOL}"
        most = 500 + first % 97
        made += [
            Rule(
                tool,
                "allow",
                "support",
                [("arguments.amount", "<=", most), ("arguments.currency", "==", "EUR")],
            ),
            Rule(tool, "deny", "support", [("arguments.region", "in", [f"x{first}", "south"])]),
            Rule(tool, "deny", "support", [("arguments.amount", ">", 900 + first)]),
            Rule(tool, "allow", "manager", [("arguments.amount", "<=", 5000 + first)]),
            Rule(tool, "deny", "manager", [("principal.team", "==", f"t{first}")]),
        ]
    return made


def toolbooth(made: list[Rule]) -> str:
    lines = ["default: deny", "roles: { support: { clearance: [pii] }, manager: {}, guest: {} }", "tools:"]
    lines += [f"  {rule.tool}: {{}}" for rule in made[::RULES_PER_TOOL]]
    lines.append("rules:")
    for number, rule in enumerate(made):
        when = " && ".join(f"{path} {operator} {value!r}" for path, operator, value in rule.tests)
        scope = f"tools: [{rule.tool}], roles: [{rule.role}]"
        lines.append(f'  - {{ id: r{number}, action: {rule.action}, {scope}, when: "{when}" }}')
    return "\n".join(lines)


def cedar(made: list[Rule]) -> str:
    def test(path: str, operator: str, value: object) -> str:
        path, text = "context." + path.replace("principal", "who"), json.dumps(value)
        return f"{text}.contains({path})" if operator == "in" else f"{path} {operator} {text}"

    texts = dict.fromkeys((rule.tool for rule in made), "")
    for rule in made:
        when = " && ".join(test(*each) for each in [("principal.role", "==", rule.role), *rule.tests])
        effect = "permit" if rule.action == "allow" else "forbid"
        texts[rule.tool] += f"{effect}(principal, action, resource) when {{ {when} }};\n"
    return json.dumps(texts)


def regorus(made: list[Rule]) -> str:
    opening = "package guard\ndefault allow := false\nallow if { by_allow; not by_deny }\n"
    texts = dict.fromkeys((rule.tool for rule in made), opening)
    for rule in made:
        tests = [("principal.role", "==", rule.role), *rule.tests]
        body = "; ".join(f"input.{path} {operator} {json.dumps(value)}" for path, operator, value in tests)
        texts[rule.tool] += f"by_{rule.action} if {{ {body} }}\n"
    return json.dumps(texts)


def calls(tools: int, count: int) -> list[Json]:
    """Calls of about 200 bytes, spread over all the tools. About three in four are allowed."""
    draw = random.Random(7)
    return [
        {
            "tool": f"tool_{draw.randrange(tools)}",
            "session": "s",
            "principal": {
                "id": "agent-7",
                "role": draw.choice(["support"] * 3 + ["manager"]),
                "team": "care",
            },
            "arguments": {
                "order": f"A{number}",
                "amount": draw.randrange(600),
                "currency": draw.choice(["EUR"] * 9 + ["USD"]),
                "region": draw.choice(["north"] * 9 + ["south"]),
                "note": draw.choice(["came late", "box was crushed", "wrong size", "never arrived"]),
            },
        }
        for number in range(count)
    ]


def results(size: int) -> dict[str, Json]:
    """Results of about this many bytes, of several kinds."""

    def prose(sentence: str) -> str:
        count = size // len(sentence.encode())
        return "".join(sentence.format(n) + ("\n\n" if n % 5 == 4 else "") for n in range(count))

    record = {"status": "shipped", "total": 12.5, "note": "Left with a neighbour at noon."}
    deep: Any = record
    for _ in range(90):
        deep = {"inner": deep}
    contents = {
        "prose": prose(
            "Parcel {} left the northern depot on Tuesday, and the carrier expects it within days. "
        ),
        "Russian": prose("Посылка {} покинула северный склад во вторник, и перевозчик ждёт её на днях. "),
        "Chinese": prose("包裹{}已于星期二离开北方仓库，承运商预计几天内送达。"),
        "JSON records": [{"id": f"A{n}"} | record for n in range(size // 84)],
        "JSON, 90 deep": [deep] * (size // 970),
    }
    common = {"type": "result", "tool": "tool_0", "principal": {"role": "guest"}}
    return {name: common | {"content": content} for name, content in contents.items()}
