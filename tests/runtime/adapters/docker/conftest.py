import pytest
from heragent.runtime.adapters.docker.docker import open_sandbox
from support.docker import own_engine, shared_options
from support.sandbox_contract import harness_on


@pytest.fixture
async def harness():
    async with harness_on(open_sandbox(shared_options())) as harness:
        yield harness


@pytest.fixture(scope="module")
def own_options():
    """An engine that the tests of one module may kill, fill and clean."""
    with own_engine() as options:
        yield options


@pytest.fixture
async def own(own_options):
    async with harness_on(open_sandbox(own_options)) as harness:
        yield harness
