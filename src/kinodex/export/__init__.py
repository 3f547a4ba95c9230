"""Hits as clips, timelines, contact sheets, transcripts and tables."""
