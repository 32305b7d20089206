"""A gateway's log with the irregularities that could tie its scopes together."""

import numpy as np

from tests.benchmarks.tables import usage_frame


def gateway_log(rounds):
    frame, rng = usage_frame(rounds, scopes=7), np.random.default_rng(1)
    broken = (rng.random(rounds) < 0.1) & (frame["provider"] == "anthropic")
    frame.loc[broken, "cached_input_tokens"] //= 2
    rewritten = frame["input_tokens"] - frame["cached_input_tokens"]
    frame["cache_created_tokens"] = frame["cache_created_tokens"].mask(broken, rewritten)
    frame.loc[rng.random(rounds) < 0.01, "model"] = "unlisted-model"
    frame.loc[frame["scope"] == frame["scope"][0], "scope"] = None
    frame["timestamp"] = frame["timestamp"].dt.floor("min")  # So that the order of rows matters.
    return frame
