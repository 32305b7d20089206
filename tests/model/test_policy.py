import pytest

from cacheworth import InputError
from cacheworth.model.duration import format_duration, parse_duration
from cacheworth.model.policy import PolicySet


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        (" 1H ", "1h"),
        ("60 min", "1h"),
        ("system+tools", "system+tools:short"),
        ("system:1h, conversation:5m", "system:1h,conversation:5m"),
        ("conversation+tools+system:long", "long"),
        ("explicit:600s", "explicit:10m"),
        ("ping:270s:1h,5m,warm", "5m,ping:4m30s:1h,warm"),
        ("block-1:5m", "block-1:5m"),
        ("as-recorded:1h", "as-recorded:1h"),
        ("main=1h; subagent=5m", "main=1h;subagent=5m"),
    ],
)
def test_spellings(text, normal):
    assert str(PolicySet.parse(text)) == normal
    assert PolicySet.parse(normal).groups[0][1].kind == PolicySet.parse(text).groups[0][1].kind


@pytest.mark.parametrize(
    "text",
    [
        "",
        "soon",
        "5",
        "0m",
        "-5m",
        "system:x",
        "system+system",
        "none,warm",
        "5m,ping:4m",
        "5m,none",
    ],
)
def test_bad_policies_are_named(text):
    with pytest.raises(InputError, match="bad policy"):
        PolicySet.parse(text)


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1.5h", 5400), ("2 days", 172_800)])
def test_durations(text, seconds):
    assert parse_duration(text) == parse_duration(format_duration(seconds)) == seconds


def test_a_group_name_can_hold_a_semicolon():
    parsed = PolicySet.parse(r"a\;b=1h;5m")
    assert [name for name, _ in parsed.groups] == ["a;b", None]
    assert PolicySet.parse(str(parsed)) == parsed
