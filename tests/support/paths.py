"""Paths of the test data."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
FIXTURES = ROOT / "fixtures"
SHARED = ROOT.parent / "shared"


def require_shared_file(name):
    """Return the path of `name` in `../shared`, or skip the test if it is absent."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path


def read_shared_records(name):
    with require_shared_file(name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
