"""One gridworld, and the maps and textbook worlds that are declared on it."""
