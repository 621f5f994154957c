"""The helm binary, which fetches and renders, and the format of its releases."""
