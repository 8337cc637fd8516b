"""The sections of scripts/benchmark.py. Each has a `rows()` that yields its table rows."""
