"""Groups of the library's videos, what differs within them, and what is spare."""
