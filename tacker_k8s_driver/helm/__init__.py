"""The helm binary, behind one small class."""
