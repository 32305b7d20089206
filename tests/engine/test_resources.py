import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cacheworth.engine import compiled
from cacheworth.engine.resources import ResourceRounds, run_resources
from cacheworth.model.arrays import UNKNOWN
from cacheworth.model.context_cache import ContextCache
from cacheworth.model.errors import InputError

MONDAY = 1_799_020_800
REQUIRED, UNCONFIRMED = "LLM_CACHE_REQUIRED", "LLM_CACHE_USAGE_UNCONFIRMED"


def run(starts, identity=0, tokens=5000, chars=20_000, number=None, app=None, seed=0, **keys):
    settings = ContextCache.validated({"enabled": True, **keys}, "test")

    def each(value):
        return np.broadcast_to(value, len(starts)).astype(np.int64)

    rounds = ResourceRounds(
        start=MONDAY + np.array(starts, float),
        identity=each(identity),
        prefix_tokens=each(tokens),
        prefix_chars=each(chars),
        minimum_tokens=each(4096),
        required=np.array([settings.requires(name) for name in app or [None] * len(starts)], bool),
        number=each(np.arange(1, len(starts) + 1) if number is None else number),
    )
    return pd.DataFrame(run_resources(rounds, settings, seed)._asdict())


def fault(kind, *rounds, **keys):
    return {"kind": kind, "rounds": rounds, **keys}


def statuses(rows):
    return " ".join(rows.cache_status)


def errors(rows):
    return [None if pd.isna(code) else code for code in rows.error_code]


def booked(rows):
    return rows.storage_seconds.fillna(0).tolist()


class TestLifetime:
    def test_off_by_default(self):
        rows = run([0, 1], enabled=ContextCache().enabled)
        assert statuses(rows) == "disabled disabled"
        assert rows.cached_tokens.tolist() == rows.created_tokens.tolist() == booked(rows) == [0, 0]

    def test_storage_is_booked_once_for_the_whole_ttl(self):
        rows = run([0, 10, 20])
        assert statuses(rows) == "created reused reused"
        assert rows.cached_tokens.tolist() == [5000] * 3
        assert rows.created_tokens.tolist() == [5000, 0, 0]
        assert booked(rows) == [300, 0, 0]
        assert set(rows.kind) == {"call"}
        assert set(rows.http_status) == {UNKNOWN}

    def test_use_does_not_renew(self):
        assert statuses(run([0, 299, 300, 599.5, 600])) == "created reused created reused created"

    def test_ttl_can_be_set(self):
        assert booked(run([0, 599, 600], ttl="10m")) == [600, 0, 600]

    def test_each_identity_has_its_own_resource(self):
        assert statuses(run(range(4), identity=[1, 2, 1, 2])) == "created created reused reused"

    def test_no_rounds(self):
        assert run([], restart_every="1h").empty

    @pytest.mark.parametrize(("others", "status"), [(7, "reused"), (8, "created")])
    def test_a_worker_holds_eight_entries(self, others, status):
        identity = [0, *range(1, others + 1), 0]
        assert run(range(len(identity)), identity).cache_status.iloc[-1] == status

    def test_failed_entries_count_among_the_eight(self):
        rows = run(range(10), [*range(9), 0], faults=[fault("creation_rejected", *range(2, 10))])
        assert statuses(rows) == "created " + "fallback " * 8 + "created"

    def test_the_least_recently_used_entry_goes(self):
        rows = run(range(12), [*range(8), 0, 8, 0, 1])
        assert statuses(rows[8:]) == "reused created reused created"

    def test_an_expired_entry_goes_before_a_live_one(self):
        rows = run([*range(8), 100, 101], [*range(9), 0], faults=[fault("creation_rejected", 8)])
        assert statuses(rows[8:]) == "created reused"


class TestMinimum:
    @pytest.mark.parametrize(
        ("chars", "status"),
        [
            (3730, "below_minimum"),
            (4340, "below_minimum"),
            (2048 * 4 - 1, "below_minimum"),
            (2048 * 4, "created"),
            (18_703, "created"),
        ],
    )
    def test_character_heuristic(self, chars, status):
        assert statuses(run([0], chars=chars)) == status

    def test_a_short_prefix_takes_no_entry(self):
        rows = run(range(10), [*range(9), 0], chars=[9000, *[10] * 8, 9000])
        assert rows.cache_status.iloc[-1] == "reused"

    def test_the_provider_rejects_too_few_tokens_and_nothing_is_padded(self):
        rows = run([0, 1], identity=[0, 1], tokens=[4095, 4096], chars=10, cache_min_prefix_chars=0)
        assert statuses(rows) == "fallback created"
        assert rows.http_status.tolist() == [400, UNKNOWN]
        assert rows.created_tokens.tolist() == rows.cached_tokens.tolist() == [0, 4096]


class TestCreation:
    def test_rejection_falls_back_and_is_suppressed_for_a_minute(self):
        rows = run([0, 59, 60], faults=[fault("creation_rejected", 1, status=429)])
        assert statuses(rows) == "fallback fallback created"
        assert rows.http_status.tolist() == [429, 429, UNKNOWN]
        assert rows.created_tokens.tolist() == rows.cached_tokens.tolist() == [0, 0, 5000]
        assert booked(rows) == [0, 0, 300]
        assert set(rows.kind) == {"call"}

    @pytest.mark.parametrize("kind", ["creation_lost", "creation_invalid", "creation_timeout"])
    def test_without_a_usable_response_the_allocation_is_unknown(self, kind):
        rows = run([0, 1], faults=[fault(kind, 1)])
        assert statuses(rows) == "fallback fallback"
        assert rows.created_tokens.tolist() == [UNKNOWN, 0]
        assert booked(rows) == [300, 0]

    def test_suppression_runs_from_the_timeout(self):
        rows = run([0, 64, 65], faults=[fault("creation_timeout", 1)])
        assert statuses(rows) == "fallback fallback created"

    @pytest.mark.parametrize(
        ("timeout", "required", "allowance"), [(60, False, 5), (8, False, 2), (60, True, 30)]
    )
    def test_deadline(self, timeout, required, allowance):
        slow = [
            fault("creation_slow", 1, takes=allowance),
            fault("creation_slow", 2, takes=allowance + 0.1),
        ]
        rows = run([0, 1], [0, 1], timeout=timeout, cache_required=required, faults=slow)
        assert rows.created_tokens.tolist() == [5000, UNKNOWN]

    def test_a_creation_fault_spares_a_round_that_creates_nothing(self):
        assert statuses(run([0, 1], faults=[fault("creation_lost", 2)])) == "created reused"


class TestGeneration:
    @pytest.mark.parametrize("status", [400, 403, 404])
    def test_a_rejected_handle_is_dropped_and_the_full_request_sent_once(self, status):
        rows = run([0, 1, 2], faults=[fault("cached_generation_rejected", 2, status=status)])
        assert rows["round"].tolist() == [0, 1, 1, 2]
        assert statuses(rows) == "created reused fallback created"
        assert rows.kind.tolist() == ["call", "failed", "call", "call"]
        assert rows.free.tolist() == [False, True, False, False]
        assert rows.cached_tokens.tolist() == [5000, 0, 0, 5000]
        assert rows.http_status[1] == status

    def test_another_status_keeps_the_handle(self):
        rows = run([0, 1], faults=[fault("cached_generation_rejected", 2, status=429)])
        assert statuses(rows) == "created reused reused"
        assert rows.cached_tokens.tolist() == [5000, 0, 5000]

    @pytest.mark.parametrize(("takes", "then"), [(55, "fallback"), (56, "created")])
    def test_the_full_retry_shares_the_deadline_with_creation(self, takes, then):
        faults = [
            fault("creation_slow", 1, takes=4),
            fault("cached_generation_rejected", 1, takes=takes),
        ]
        assert statuses(run([0], faults=faults)) == f"created {then}"

    def test_only_a_cached_generation_can_be_rejected_for_its_handle(self):
        rows = run([0], chars=10, faults=[fault("cached_generation_rejected", 1)])
        assert rows.kind.tolist() == ["call"]

    def test_storage_stays_booked_on_a_failed_generation(self):
        rows = run([0], faults=[fault("generation_failed", 1)])
        assert statuses(rows) == "created reused"
        assert rows.kind.tolist() == ["failed", "call"]
        assert rows.usage_unknown.tolist() == [True, False]
        assert not rows.free.any()
        assert rows.cached_tokens.tolist() == [UNKNOWN, 5000]
        assert rows.created_tokens.tolist() == [5000, 0]
        assert booked(rows) == [300, 0]

    def test_failover_sends_the_full_request_and_leaves_the_handle(self):
        rows = run([0, 1], failover=True, faults=[fault("generation_failed", 1)])
        assert statuses(rows) == "created fallback reused"
        assert rows.cached_tokens.tolist() == [UNKNOWN, 0, 5000]

    def test_the_full_retry_can_fail_too(self):
        faults = [fault("cached_generation_rejected", 1), fault("generation_failed", 1)]
        rows = run([0], faults=faults)
        assert statuses(rows) == "created fallback created"
        assert rows.http_status.tolist() == [404, 503, UNKNOWN]

    def test_unconfirmed_usage_is_accepted_as_unknown(self):
        rows = run([0], faults=[fault("usage_unconfirmed", 1)])
        assert (rows.kind[0], rows.cached_tokens[0], errors(rows)) == ("call", UNKNOWN, [None])


class TestWorkers:
    def test_each_pays_for_its_own(self):
        assert booked(run(range(6), workers=3)) == [300, 300, 300, 0, 0, 0]

    def test_random_dispatch_brings_every_prefix_to_every_worker(self):
        keys = {"starts": range(200), "identity": [0, 1] * 100, "workers": 2}
        assert run(**keys).storage_seconds.count() == 2
        assert run(**keys, dispatch="random").storage_seconds.count() == 4

    def test_a_restart_loses_only_that_workers_handles(self):
        rows = run(range(4), workers=2, faults=[fault("worker_restart", 3)])
        assert statuses(rows) == "created created created reused"

    def test_regular_restarts(self):
        rows = run([7, 8, 106, 107, 108, 109], workers=2, restart_every="100s")
        assert statuses(rows) == "created created reused created created reused"

    def test_a_restart_forgets_a_failed_creation(self):
        faults = [fault("creation_rejected", 1), fault("worker_restart", 2)]
        assert statuses(run([0, 1], faults=faults)) == "fallback created"


class TestStrictMode:
    def test_a_working_cache_passes(self):
        assert errors(run([0, 1], cache_required=True)) == [None, None]

    def test_no_generation_without_a_handle(self):
        rows = run([0], chars=4340, cache_required=True)
        assert (rows.kind[0], rows.free[0], errors(rows)) == ("failed", True, [REQUIRED])

    def test_the_creation_status_is_kept(self):
        rows = run([0, 1], cache_required=True, faults=[fault("creation_rejected", 1, status=403)])
        assert errors(rows) == [REQUIRED, REQUIRED]
        assert rows.http_status.tolist() == [403, 403]

    def test_the_prompt_prefix_leaves_other_calls_optional(self):
        rows = run(
            [0, 1, 2],
            chars=10,
            app=["triage", "research_v9", None],
            cache_required=True,
            cache_required_prompt_prefix="research_",
        )
        assert errors(rows) == [None, REQUIRED, None]

    def test_no_uncached_retry_and_storage_is_still_owed(self):
        rows = run([0], cache_required=True, faults=[fault("cached_generation_rejected", 1)])
        assert (errors(rows), booked(rows), rows.http_status[0]) == ([REQUIRED], [300], 404)

    def test_no_failover(self):
        rows = run([0], cache_required=True, failover=True, faults=[fault("generation_failed", 1)])
        assert (errors(rows), rows.usage_unknown[0], rows.free[0]) == ([REQUIRED], True, False)

    def test_a_retry_with_the_handle_is_allowed(self):
        rows = run([0], cache_required=True, faults=[fault("generation_failed", 1)])
        assert (statuses(rows), errors(rows)) == ("created reused", [None, None])

    def test_unconfirmed_usage_fails_but_is_billed(self):
        rows = run([0], cache_required=True, faults=[fault("usage_unconfirmed", 1)])
        assert (rows.kind[0], errors(rows), booked(rows)) == ("failed", [UNCONFIRMED], [300])
        assert (rows.free[0], rows.usage_unknown[0]) == (False, False)


class TestFaultRates:
    @staticmethod
    def struck(numbers, seed=0, before=()):
        faults = [*before, {"kind": "usage_unconfirmed", "rate": 0.2}]
        rows = run(np.zeros(len(numbers)), number=numbers, seed=seed, faults=faults)
        return set(numbers[rows["round"][rows.cached_tokens == UNKNOWN]])

    def test_the_share_matches_the_rate(self):
        assert len(self.struck(np.arange(1, 2001))) == pytest.approx(400, abs=60)

    def test_draws_follow_the_seed_and_the_round_alone(self):
        whole = self.struck(np.arange(1, 201))
        assert self.struck(np.arange(101, 201)) == {number for number in whole if number > 100}
        assert self.struck(np.arange(1, 201), before=[fault("worker_restart", rate=0.5)]) == whole
        assert self.struck(np.arange(1, 201), seed=1) != whole


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"cache_required": True}, "needs enabled"),
        ({"enabled": True, "cache_required_prompt_prefix": "a"}, "needs cache_required"),
        ({"ttl": "0s"}, "ttl"),
        ({"faults": [{"kind": "creation_lost"}]}, "rounds or a rate"),
        ({"faults": [fault("creation_lost", 0)]}, "rounds"),
        ({"faults": [fault("creation_lost", 1, status=500)]}, "status applies only"),
        ({"faults": [fault("creation_lost", 1, takes=5)]}, "takes applies only"),
        ({"faults": [fault("creation_slow", 1)]}, "needs a duration"),
    ],
)
def test_contradictory_settings_are_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        ContextCache.validated(keys, "scenario.toml")


def test_a_bare_switch_enables_the_cache():
    assert ContextCache.model_validate(True) == ContextCache(enabled=True)


def stormy(seed, strict, failover):
    random = np.random.default_rng(seed)
    kinds = ["creation_rejected", "creation_timeout", "creation_lost", "worker_restart"]
    kinds += ["cached_generation_rejected", "generation_failed", "usage_unconfirmed"]
    return run(
        np.cumsum(random.exponential(10, 80)),
        identity=random.integers(12, size=80),
        seed=seed,
        workers=2,
        cache_required=strict,
        failover=failover,
        faults=[{"kind": kind, "rate": 0.15} for kind in kinds],
    )


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_under_any_faults_a_round_ends_in_one_answer_or_one_error(seed, strict, failover):
    rows = stormy(seed, strict, failover)
    settles = (rows.kind == "call") | rows.error_code.notna()
    assert rows["round"][settles].tolist() == list(range(80))
    assert settles.equals(~rows["round"].duplicated(keep="last"))
    assert rows.storage_seconds.notna().equals(rows.created_tokens != 0)
    if strict:
        assert (rows.cached_tokens[rows.kind == "call"] == 5000).all()
    else:
        assert rows.error_code.isna().all()


def test_compiled_and_interpreted_loops_agree(monkeypatch):
    def outcomes(interpreted_rows):
        monkeypatch.setattr(compiled, "INTERPRETED_ROWS", interpreted_rows)
        return pd.concat([stormy(seed, seed % 2 == 0, seed % 4 < 2) for seed in range(8)])

    pd.testing.assert_frame_equal(outcomes(0), outcomes(np.inf))
