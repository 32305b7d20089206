"""One module for each kind of result, whose `PLOTS` names its plots, the usual one first."""
