"""From folders to stored samples: scanning, decoding workers, and the one writer."""
