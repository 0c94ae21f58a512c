"""Evaluation, flags, events and hints."""
