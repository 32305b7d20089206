"""Expected figures, from Claude Sonnet 4.5's rates per million tokens."""

from decimal import Decimal

READ, PLAIN, WRITE, LONG = map(Decimal, ("0.30", "3", "3.75", "6"))


def cost(tokens, rate):
    return tokens * rate / 10**6


def rewritten(tokens):
    """Written again where they could have been read."""
    return cost(tokens, WRITE - READ)


def paid(explanation):
    """The cost of each cause that has one, after checking that they add up to the gap."""
    costs = {str(each.cause): each.cost for each in explanation.causes if each.cost}
    assert sum(costs.values()) == explanation.total_cost - explanation.ideal_cost
    return costs


def missed(explanation, cause):
    return explanation.misses[explanation.misses["cause"] == cause]
