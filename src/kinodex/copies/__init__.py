"""Where else footage appears: shortlist, place in the frame, align in time, and check what moves."""
