"""Runs a plan. Nothing else writes to a cluster."""
