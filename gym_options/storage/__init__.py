"""Saving and loading options, plans and runs."""
