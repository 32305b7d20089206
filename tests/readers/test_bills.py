"""Logs in each format, priced with the bundled table. Expected costs are worked out by hand."""

import json
from decimal import Decimal

import pytest

import cacheworth
from tests.readers.logs import write

AT = "2026-12-15T12:00:00Z"
CLAUDE = {
    "id": "msg_01aaaaaaaaaaaaaaaaaaaaaa",
    "type": "message",
    "model": "claude-sonnet-4-5-20250929",
    "usage": {
        "input_tokens": 1000,
        "cache_read_input_tokens": 0,
        "cache_creation_input_tokens": 0,
        "output_tokens": 100,
    },
}
GEMINI_USAGE = {"promptTokenCount": 1000, "cachedContentTokenCount": 0, "candidatesTokenCount": 100}
GEMINI = {"modelVersion": "gemini-2.5-flash", "usageMetadata": GEMINI_USAGE}


@pytest.fixture
def bill(tmp_path):
    """The total cost of some records, in millionths of a dollar."""

    def priced(*records):
        trace = cacheworth.read(write(tmp_path / "log", *records), strict=True)
        cost = cacheworth.ledger(trace).totals()["total_cost"]
        return None if cost is None else cost * Decimal(10**6)

    return priced


@pytest.mark.parametrize(
    ("record", "cost"),
    [
        ({"key": "a", "response": GEMINI}, (300 + 250) / 2),
        ({"status": "", "processed_time": AT, "request": {}, "response": GEMINI}, (300 + 250) / 2),
        ({"custom_id": "a", "status": "", "request": {}, "response": CLAUDE}, (3000 + 1500) / 2),
        ({"recordId": "a", "modelInput": {}, "modelOutput": CLAUDE}, (3000 + 1500) / 2),
        ({"key": "a", "error": {"code": 3}}, 0),
        ({"status": "Bad Request", "processed_time": AT, "request": {}, "response": {}}, 0),
        ({"recordId": "a", "modelInput": {}, "error": {"errorCode": 400}}, 0),
        ({"custom_id": "a", "result": {"type": "expired"}}, 0),
        ({"custom_id": "a", "result": {"type": "succeeded"}}, None),
        ({"custom_id": "a", "response": {"status_code": 200}}, None),
        ({"custom_id": "a", "response": CLAUDE}, 3000 + 1500),  # no batch: someone's own log
    ],
)
def test_batch_results(bill, record, cost):
    assert bill(record) == cost
