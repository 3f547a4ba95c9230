"""Hits as clips, contact sheets, tables and timelines. Nothing is ever overwritten."""
