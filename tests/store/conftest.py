"""These tests share their servers, and the fault run, with bench/store."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "bench/store"))
os.environ.setdefault("TOOLBOOTH", str(ROOT / "target/debug/toolbooth"))
