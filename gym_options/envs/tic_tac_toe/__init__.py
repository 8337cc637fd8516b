"""Tic-tac-toe: its rules, its tactics, its opponents and its env."""
