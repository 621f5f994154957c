"""Tacker's objects and database, turned into what the lifecycle takes."""
