"""The API, a module for each resource."""

from kinodex.server.routes import collections, copies, exports, library, media, people, search, uploads

ROUTERS = [each.router for each in (search, copies, library, media, uploads, collections, people, exports)]
