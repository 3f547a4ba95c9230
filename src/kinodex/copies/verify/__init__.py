"""Whether a candidate shows the same footage: its transform, its time mapping, and the evidence."""
