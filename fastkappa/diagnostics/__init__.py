"""Explain a low number: which raters, items, pairs of raters and labels are behind it."""
