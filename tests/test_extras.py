"""What a user is told to run when an extra is missing."""

import sys

import pytest

from kinodex import extras


@pytest.mark.parametrize(
    ("extra", "minor", "names_a_python"), [("speech", 15, True), ("speech", 14, False), ("torch", 15, False)]
)
def test_an_older_python_is_named_only_where_the_extra_needs_it(monkeypatch, extra, minor, names_a_python):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, minor, 1))
        advice = extras.advice(extra)
    assert f'install ".[{extra}]"' in advice
    assert advice.endswith("--python 3.14") == names_a_python
