"""The operations, over a cluster and an inventory. Any step may run twice."""
