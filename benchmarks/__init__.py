"""Benchmarks: asv suites in ``suites``, and commands that compare with other packages."""
