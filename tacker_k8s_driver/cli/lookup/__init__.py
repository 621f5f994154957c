"""Instances as diff, status and update read them, by the API or the database."""
