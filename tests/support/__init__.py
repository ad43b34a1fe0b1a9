import os

import pytest

pytest.register_assert_rewrite("support.engine_contract", "support.sandbox_contract")


def missing(component):
    """A missing real component fails under CI, where a skip would hide it."""
    if os.environ.get("CI"):
        pytest.fail(f"{component} is missing")
    pytest.skip(f"{component} is missing")
