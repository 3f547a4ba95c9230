"""The close look at two files that shows whether one holds all of the other."""
