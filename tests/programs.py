"""Other programs, which some tests run."""

import os
import shutil

import pytest


def program(name):
    """Its path. Without it the test skips, or fails where CI is set."""
    if not (path := shutil.which(name) or shutil.which(name, path="/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
