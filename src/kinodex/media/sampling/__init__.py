"""Which frames of a video are decoded, and which of those are encoded."""
