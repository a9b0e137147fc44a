"""Each promise in SECURITY.md names tests that exist."""

import re

from served import ROOT


def test_each_promise_names_tests_that_exist():
    def found(pattern, folder, ending):
        files = (path for path in (ROOT / folder).rglob(f"*{ending}") if "node_modules" not in path.parts)
        return {name for path in files for name in re.findall(pattern, path.read_text())}

    tests = found(r"def (test_\w+)", "tests", ".py")
    tests |= found(r"#\[(?:tokio::)?test\b.*\s+(?:#\[(?!ignore).*\s+)*(?:async )?fn (\w+)", "crates", ".rs")
    rows = re.findall(r"^\| (?!promise |--- )(.+) \| (.*) \|$", (ROOT / "SECURITY.md").read_text(), re.M)
    assert len(rows) > 30
    for promise, cell in rows:
        names = {name.strip("`") for name in cell.split(", ")}
        assert names <= tests, f"{promise}: there is no {names - tests}"
