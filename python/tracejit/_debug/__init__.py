"""Printing, assertions, comparisons and listings."""
