"""The figures that are kept for each CPU, and the docs that are made from them."""
