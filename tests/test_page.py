"""The page in a real browser. xdist gives each file to one process, so all of its tests are gathered in this one."""

# ruff: noqa: E402, F401
import pytest

pytest.register_assert_rewrite("page_tests")

from page_tests.collecting import TestCollections
from page_tests.copies import TestDuplicates, TestTrace
from page_tests.filters import TestFilters
from page_tests.firefox import TestFirefox
from page_tests.fixtures import browser, new_site, page, places, site
from page_tests.library import TestLibrary
from page_tests.looks import TestLooks
from page_tests.people import TestPeople, TestWhatIsInTheShot
from page_tests.playing import TestPlayer
from page_tests.searching import TestSearch
