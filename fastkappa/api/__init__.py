"""The public classes and functions. They check their options and hand over."""
