"""The pictures of the manual, in one module for each page. draw_figures.py saves them."""
