"""Files and charts in, desired objects out. Nothing here writes to a cluster."""
