"""Matplotlib plots, and episodes in a window or a file."""
