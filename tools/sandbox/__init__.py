"""Real Tacker and a real Kubernetes control plane, on loopback.

The demo, the tests and the benchmark share it. It is no part of the product.
"""
