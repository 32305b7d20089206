"""`ledger`, `simulate` and `compare` on a Dask cluster, for logs beyond one machine."""

from cacheworth.analysis.cluster.cluster import Cluster
from cacheworth.analysis.cluster.ranking import ClusterComparison
from cacheworth.analysis.cluster.totals import ClusterTotals

__all__ = ["Cluster", "ClusterComparison", "ClusterTotals"]
