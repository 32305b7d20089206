from typing import Annotated

from typer import Option

from cacheworth.cli.options import ASSUMING, OUTPUT, PRICING, Shared, with_options
from cacheworth.cli.output import emit


@with_options(OUTPUT, PRICING, {key: ASSUMING[key] for key in ("first_token_seconds", "hit_rates")})
def fanout(
    shared: Shared,
    model: Annotated[str, Option("--model", metavar="MODEL", help="The model called.")],
    prefix_tokens: Annotated[int, Option(metavar="N", help="What all the calls begin with.")],
    width: Annotated[int, Option(metavar="N", help="The number of parallel branches.")],
    suffix_tokens: Annotated[int, Option(metavar="N", help="Each call's own input.")] = 0,
    output_tokens: Annotated[int, Option(metavar="N", help="Each call's output.")] = 0,
    turns: Annotated[int, Option(metavar="N", help="Calls in each branch.")] = 1,
    ttl: Annotated[str, Option("--ttl", metavar="TTL", help="Such as 5m, 1h or long.")] = "short",
    release: Annotated[
        str, Option(metavar="WHEN", help="Release a warmed fan-out at first-token or completion.")
    ] = "first-token",
) -> None:
    """Price parallel calls: uncached, cold, warmed, pre-warmed."""
    from cacheworth.analysis import fanout as pricing

    result = pricing.fanout(
        model,
        prefix_tokens,
        width,
        suffix_tokens=suffix_tokens,
        output_tokens=output_tokens,
        turns=turns,
        ttl=ttl,
        release=release,
        **shared.settings,
    )
    emit(result, shared)
