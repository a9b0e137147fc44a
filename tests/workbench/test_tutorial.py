"""The tutorial's commands, run in order in one shell, print what the tutorial shows."""

import re
import subprocess

from workbench_folder import ROOT, Folder


def test_the_tutorial_runs_as_written(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text()
    steps = re.findall(r"```sh\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(steps) == page.count("```sh") >= 9
    script = "exec 2>&1\n" + "".join(f'{commands}echo "@@$?"\n' for commands, _ in steps)
    ran = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=Folder(tmp_path, "").env, text=True, capture_output=True
    )
    outputs = re.findall(r"(.*?)@@(\d+)\n", ran.stdout, re.DOTALL)

    for (commands, shown), (output, status) in zip(steps, outputs, strict=True):
        lines = iter(" ".join(line.split()) for line in output.splitlines())
        for wanted in shown.splitlines():
            pattern = ".*".join(re.escape(part) for part in " ".join(wanted.split()).split("…"))
            assert any(re.fullmatch(pattern, line) for line in lines), (
                f"{commands}\ndid not print\n{wanted}\nin\n{output}"
            )
        assert int(status) in ([1] if "FAILED" in shown else [0, 4]), commands
