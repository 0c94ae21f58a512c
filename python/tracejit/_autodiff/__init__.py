"""Derivatives: stored gradients, transforms of functions and custom rules."""
