"""Takes a trace through the adapters and the engine under a policy."""

from cacheworth.analysis.replay.beliefs import Doubt
from cacheworth.analysis.replay.caches import Caches
from cacheworth.analysis.replay.simulation import Simulation
from cacheworth.analysis.replay.subject import Subject

__all__ = ["Caches", "Doubt", "Simulation", "Subject"]
