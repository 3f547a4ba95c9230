"""The API, a module for each resource."""

from kinodex.server.routes import copies, library, media, search

ROUTERS = [search.router, copies.router, library.router, media.router]
