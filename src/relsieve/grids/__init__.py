"""Train and evaluate a grid of methods, and write its tables and plots."""
