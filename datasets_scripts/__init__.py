"""Readers for users' files, and one script for each benchmark. Nothing here needs torch."""
