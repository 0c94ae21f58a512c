"""Tests of the CUDA backend, and which of the other tests run on it."""
