"""Loops, branches and the state that they carry."""
