"""Which videos are worth comparing, from their vectors alone."""
