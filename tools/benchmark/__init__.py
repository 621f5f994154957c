"""Measures the driver beside its peers, in one run on one sandbox."""
