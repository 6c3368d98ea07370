"""Resampling, intervals and the ``Estimate`` that they end in."""
