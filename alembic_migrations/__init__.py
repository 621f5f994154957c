"""The migration that widens two of Tacker's columns."""
