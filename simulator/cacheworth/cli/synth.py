import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cacheworth.cli.compare import Policies
from cacheworth.cli.options import ASSUMING, OUTPUT, PRICING, Group, Shared, with_options
from cacheworth.cli.output import emit
from cacheworth.model.errors import InputError

PrefixTokens = Annotated[
    str | None, Option(metavar="N", help="Tools and instructions that every request begins with.")
]
Rate = Annotated[
    str | None, Option("--rate", metavar="RATE", help="Of requests or conversations, such as 30/h.")
]
Keys = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Repeatable: any other workload or scenario key."),
]
KIND_HELP = "steady (the default), chat, agent, rag, fanout or batch."

_OWN: Group = {
    "model": Annotated[str | None, Option("--model", metavar="MODEL", help="Serves the traffic.")],
    "json": OUTPUT["json"],
}
_ASSUMING = {key: ASSUMING[key] for key in ("output_tokens", "first_token_seconds", "hit_rates")}


@with_options(_OWN, PRICING, _ASSUMING, {"seed": ASSUMING["seed"]})
def synth(
    shared: Shared,
    kind: Annotated[str | None, Argument(help=KIND_HELP, show_default=False)] = None,
    prefix_tokens: PrefixTokens = None,
    rate: Rate = None,
    keys: Keys = None,
    policy: Policies = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.jsonl", help="Write the trace.")
    ] = None,
) -> None:
    """Generate traffic that does not exist yet, and give a verdict on it."""
    from cacheworth.analysis.compare import compare
    from cacheworth.analysis.inputs import terms_of, trace_of
    from cacheworth.analysis.synth import planned
    from cacheworth.workloads import write_native

    settings = shared.settings | given_keys(keys, prefix_tokens=prefix_tokens, rate=rate)
    scenario = planned(settings.pop("kind", kind), settings.pop("scenario", None), **settings)
    trace = trace_of(None, scenario)
    has_model = bool(trace.labels("model")[1])
    result = compare(trace, policy, scenario=scenario) if has_model or not output else None
    if output:
        write_native(trace, output, terms_of(scenario).catalog)
        print(f"Wrote {len(trace):,} rounds to {output}.", file=sys.stderr)
    if result is not None:
        emit(result, shared)
    elif shared.given.get("json"):
        print(json.dumps({"rounds": len(trace), "verdict": None}))


def given_keys(pairs: list[str] | None, **options: str | None) -> dict[str, str]:
    """The `--set` pairs, with the options that are short for one."""
    keys = {name: value for name, value in options.items() if value is not None}
    for pair in pairs or ():
        name, value = name_and_value(pair, "--set", "suffix_tokens=500")
        keys[name] = value
    return keys


def name_and_value(pair: str, option: str, example: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in pair.partition("="))
    if not (name and equals and value):
        raise InputError(f"{option} takes a name and a value, such as {example}, not {pair!r}")
    return name.lower().replace("-", "_"), value
