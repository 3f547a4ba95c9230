"""The facade: everything that Kinodex does, as methods of one object."""

from kinodex.library.browsing import Browsing
from kinodex.library.collecting import Collecting
from kinodex.library.comparing import Comparing
from kinodex.library.exporting import Exporting
from kinodex.library.labelling import Labelling
from kinodex.library.people import KnowingPeople
from kinodex.library.searching import Searching
from kinodex.library.upkeep import Upkeep


class Library(Exporting, Collecting, Browsing, Labelling, KnowingPeople, Comparing, Searching, Upkeep):
    """A folder that holds what is known of some videos. It is made by the first `index`, and is thread-safe."""
