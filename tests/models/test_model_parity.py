"""Recorded conversations give the same verdicts through the proxy as through `check`."""

import pytest
from parity import differences
from served import ROOT


@pytest.mark.parametrize("suite", ["office", "trip"])
def test_the_proxy_agrees_with_check(suite, tmp_path):
    count, found = differences(ROOT / f"bench/flow/conversations/{suite}.policy.yaml", tmp_path)
    assert count > 0 and found == []
