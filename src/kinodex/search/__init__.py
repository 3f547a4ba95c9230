"""From a query to moments: shortlist, rescore with the query in hand, and choose."""
