"""Paths, URLs and drives: finding files, telling them apart, and writing new ones. Nothing is decoded here."""
