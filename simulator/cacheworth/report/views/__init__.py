"""One module for each kind of result, whose `view` describes it in blocks."""
