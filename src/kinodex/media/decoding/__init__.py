"""Packets to upright, timed frames and sound."""
