"""The scenarios of tests/cases through /v1/check, with each event and verdict held to the OpenAPI schemas."""

import fnmatch
import json
import re

import jsonschema
import pytest
import yaml
from served import ROOT

SUITES = sorted((ROOT / "tests/cases").glob("*.cases.yaml"))


class Yaml12(yaml.SafeLoader):
    """Dates and words such as `no` stay text, as they do for toolbooth."""

    yaml_implicit_resolvers = {}


for tag, pattern in {
    "bool": "true|false",
    "null": "~|null|",
    "int": "-?(0|[1-9][0-9]*)",
    "float": r"-?[0-9]+(\.[0-9]+|(\.[0-9]+)?[eE][-+]?[0-9]+)",
    "merge": "<<",
}.items():
    Yaml12.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)


def is_part(expected, actual):
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(is_part(member, actual.get(key)) for key, member in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(is_part, expected, actual))
    return expected == actual


def is_right(step, verdict):
    passed = next((side[key] for side in (verdict, step) for key in ("content", "text") if key in side), None)
    passed = (
        passed if isinstance(passed, str) else json.dumps(passed, ensure_ascii=False, separators=(",", ":"))
    )
    return (
        is_part(step.get("expect", {}), verdict)
        and all(text in passed for text in step.get("keeps", []))
        and not any(text in passed for text in step.get("hides", []))
    )


def body(step, principal, scenario):
    """Scenarios share a server, so each has sessions of its own."""
    if "raw" in step:
        return re.sub(r'^\{"', f'{{"session": "{scenario}/", "', step["raw"])
    event = {key: value for key, value in step.items() if key not in ("expect", "hides", "keeps")}
    if isinstance(session := event.get("session", ""), str | int):
        event["session"] = f"{scenario}/{session}"
    return json.dumps({"principal": principal} | event)


def spends_a_limit(policy, steps):
    limits = yaml.load(policy.read_text(), Yaml12).get("limits", [])
    tools = re.findall(r'"tool": "([^"]*)"', " ".join(step.get("raw") or json.dumps(step) for step in steps))
    return any(fnmatch.filter(tools, glob) for limit in limits for glob in limit.get("tools", ["*"]))


def validator(description, name):
    schema = description["components"]["schemas"][name] | {"additionalProperties": False}
    return jsonschema.Draft202012Validator(schema | {"components": description["components"]})


@pytest.mark.parametrize("file", SUITES, ids=lambda file: file.name)
def test_every_scenario_passes(file, serve):
    suite, clients, failures, count = yaml.load(file.read_text(), Yaml12), {}, [], 0
    for number, scenario in enumerate(suite["scenarios"]):
        steps, policy = scenario["events"], file.parent / (suite | scenario)["policy"]
        # The service goes by its own clock.
        if any("time" in step or '"time"' in step.get("raw", "") for step in steps):
            continue
        if policy not in clients or spends_a_limit(policy, steps):
            clients[policy] = serve(policy).as_("backend")
            description = clients[policy].get("/openapi.json").json()
            events, verdicts = validator(description, "Event"), validator(description, "Verdict")
        for step in steps:
            sent = body(step, (suite | scenario).get("principal"), number)
            response = clients[policy].post("/v1/check", content=sent)
            verdict = response.json()
            assert response.status_code == 200
            verdicts.validate(verdict)
            if verdict["reason_code"] != "invalid_event":
                assert set(json.loads(sent)) <= set(events.schema["properties"])
            if not is_right(step, verdict):
                failures.append(f"{scenario['name']}: {step} gave {verdict}")
        count += 1
    assert count and not failures, "\n\n".join(failures)
