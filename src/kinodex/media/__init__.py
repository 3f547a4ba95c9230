"""Files to upright, timed pictures. The only importer of av."""
