"""The rows of the table of learned options, which `tabulate_learned_options.py` runs."""
