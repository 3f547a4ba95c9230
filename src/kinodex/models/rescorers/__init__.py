"""Trained rescorers, exported to run without torch."""
