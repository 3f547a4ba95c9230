"""Subtitle formats to cues, whose lines are parted by line feeds until `dialogue` joins them."""
