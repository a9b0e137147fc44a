"""Requests with their catalogs, from `catalogs/`, `validation/` and `held_out/`, and the shared benchmark."""

import gzip
import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Tool = dict[str, Any]

HERE = Path(__file__).parent
TYPES = {"str": "string", "int": "integer", "num": "number", "bool": "boolean", "obj": "object"}


@dataclass
class Case:
    request: str
    tools: list[Tool]
    expected: int | None
    variant: str
    # Cases of one group stay on one side of a split.
    group: str


@dataclass
class Catalog:
    name: str
    tools: list[Tool] = field(default_factory=list)
    requests: list[tuple[str, Tool | None]] = field(default_factory=list)


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def benchmark_cases(data: Path) -> list[Case]:
    cases = []
    for row in read_rows(data / "bfcl_selection.jsonl.gz"):
        names = [tool["name"] for tool in row["tools"]]
        expected = names.index(row["expected"]) if row["expected"] else None
        # The variants repeat requests, so the tool is the group.
        group = row["expected"] or names[0]
        cases.append(Case(row["request"], row["tools"], expected, "bfcl " + row["id"].split("/")[1], group))
    return cases


def read_catalogs(folder: Path) -> list[Catalog]:
    """The format is described at the top of `catalogs/assistant.txt`."""
    catalogs: list[Catalog] = []
    for path in sorted(folder.glob("*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            mark, _, rest = line.partition(" ")
            if mark == "==":
                catalogs.append(Catalog(rest))
            elif mark == "tool":
                name, _, description = rest.partition(": ")
                schema = {"type": "object", "properties": {}, "required": []}
                catalogs[-1].tools.append({"name": name, "description": description, "parameters": schema})
            elif mark == "-":
                for declaration in rest.split("; "):
                    add_parameter(catalogs[-1].tools[-1]["parameters"], declaration)
            elif mark in (">", "!"):
                catalogs[-1].requests.append((rest, catalogs[-1].tools[-1] if mark == ">" else None))
            elif mark not in ("#", ""):
                raise ValueError(f"{path.name}: cannot read {line!r}")
    return catalogs


def add_parameter(schema: dict[str, Any], declaration: str) -> None:
    parts = re.fullmatch(r"(\w+)(\*?)(?: \((.+?)\))?(?: (.+))?", declaration)
    if not parts:
        raise ValueError(f"cannot read the parameter {declaration!r}")
    name, required, kind, description = parts.groups()
    if kind == "list":
        value: dict[str, Any] = {"type": "array", "items": {"type": "string"}}
    elif kind and "|" in kind:
        value = {"type": "string", "enum": kind.split("|")}
    else:
        value = {"type": TYPES[kind or "str"]}
    schema["properties"][name] = value | ({"description": description} if description else {})
    if required:
        schema["required"].append(name)


def written_cases(folder: Path) -> list[Case]:
    """Each request, put to several catalogs: with its tool and without, among siblings and strangers."""
    catalogs = read_catalogs(folder)
    chance = random.Random(1)
    cases = []
    for catalog in catalogs:
        others = [other for other in catalogs if other is not catalog and other.tools]
        for request, tool in catalog.requests:
            strangers = [stranger for other in chance.sample(others, 2) for stranger in other.tools[:3]]
            siblings = [sibling for sibling in catalog.tools if sibling is not tool]
            if tool is None:
                offers = {
                    "out of scope": siblings or strangers,
                    "out of scope, bare": [bare(each) for each in siblings or strangers],
                    "unrelated tools": strangers[:1],
                }
            else:
                offers = {
                    "own catalog": catalog.tools,
                    "mixed catalog": [tool, *chance.sample(siblings, min(1, len(siblings))), *strangers],
                    "only its tool": [tool],
                    "bare catalog": [bare(each) for each in catalog.tools],
                    "only siblings": siblings,
                    "only siblings, bare": [bare(each) for each in siblings],
                    "unrelated tools": strangers[: chance.randint(1, 6)],
                }
            for variant, offered in offers.items():
                tools = chance.sample(offered, len(offered))
                names = [each["name"] for each in tools]
                expected = names.index(tool["name"]) if tool and tool["name"] in names else None
                if tools:
                    cases.append(Case(request, tools, expected, variant, catalog.name))
    return cases


def bare(tool: Tool) -> Tool:
    """A tool as a policy file often has it: a few words and no schema."""
    return {"name": tool["name"], "description": " ".join(tool["description"].split(". ")[0].split()[:8])}
