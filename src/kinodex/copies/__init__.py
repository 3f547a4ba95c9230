"""Where else footage appears: find candidates, verify each by what moves, and prove what is spare."""
