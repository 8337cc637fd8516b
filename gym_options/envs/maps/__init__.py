"""The map reader: from text, rows or an array to a `Layout`. `reader` has the steps in order."""
