"""Training retrieval models on the user's own videos."""
