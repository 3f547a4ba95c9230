"""The page's tests, a module for each view. test_page.py collects them, so they share a browser and a server."""
