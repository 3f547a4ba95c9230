"""Data sets in their own layouts, metrics, and reports."""
