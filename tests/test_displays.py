"""What results look like in a terminal and in a notebook."""

import itertools

from gym_options.displays import SummaryTable


def test_a_table_aligns_numbers_and_leaves_labels_as_typed():
    table = SummaryTable("Stock", ["state", "value"], [("007", 0.123456), ("1e3", float("nan"))])
    assert repr(table).splitlines() == [
        "Stock",
        "state      value",
        "007       0.1235",
        "1e3            –",
    ]


def test_a_long_table_reads_only_the_rows_that_it_shows():
    table = SummaryTable("All", ["n"], zip(itertools.count()), n_rows=10**6)
    assert repr(table).endswith(" 19\n… and 999,980 more")


def test_a_users_text_stays_text_in_html():
    page = SummaryTable("<i>", ["<u>"], [("<script>&",)])._repr_html_()
    assert "&lt;i&gt;" in page and "&lt;u&gt;" in page and "&lt;script&gt;&amp;" in page
    assert "<script>" not in page
