"""Seeded random programs, and two independent ways to run them."""
