"""The worlds, each declared once as a `FiniteMDP`."""
