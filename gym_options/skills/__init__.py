"""Where options come from: subgoals, hallways, tactics and discovery, and how to check them."""
