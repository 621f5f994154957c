"""Diff, apply, prune and wait: all that writes to a cluster or an inventory."""
