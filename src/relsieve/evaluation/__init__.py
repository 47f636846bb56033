"""Evaluation: the metrics, and the command that reports them."""
