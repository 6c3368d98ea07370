"""Columns in; checked, encoded ratings and their summary out."""
