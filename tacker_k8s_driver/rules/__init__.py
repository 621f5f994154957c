"""Decisions as functions of plain data, with no cluster and no database."""
