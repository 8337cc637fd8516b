"""Option models, planners and policy evaluation."""
