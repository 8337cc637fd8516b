"""Tabular learners, and experiments over many seeds."""
