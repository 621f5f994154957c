"""Tacker as its REST API shows it, for the commands that run anywhere."""
