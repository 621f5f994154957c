"""Turns the calls of Tacker's v1 API into operations, and their results back."""
