"""Retrieval methods: arrays in, arrays out. No files and no SQL."""
