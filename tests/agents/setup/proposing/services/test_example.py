import shutil

import pytest
from heragent.agents.setup.proposing.rendering import services_of
from support.cli import EXAMPLES, set_up
from support.plans import Plan
from support.trees import repository_at

EXAMPLE = EXAMPLES / "postgres-app"


def test_the_example_gets_the_port_account_and_address_of_its_workflow():
    start = services_of(Plan.for_repository(repository_at(EXAMPLE)).plan)
    assert "PGPORT=5433 PGUSER=guest" in start
    assert "createdb -- guestbook" in start
    assert start.endswith("export DATABASE_URL=postgresql://guest:guest@localhost:5433/guestbook")


@pytest.mark.docker
@pytest.mark.full
def test_the_example_is_runnable_on_a_real_postgresql(tmp_path):
    result = set_up(tmp_path, EXAMPLE)["postgres-app"]
    assert (result["level"], result["tests"]["passed"]) == ("runnable", 2)


@pytest.mark.docker
@pytest.mark.full
def test_a_server_that_no_file_mentions_is_supplied_by_repair(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "shop", ignore=shutil.ignore_patterns(".github"))
    code = folder / "guestbook/__init__.py"
    code.write_text(
        code.read_text().replace('os.environ["DATABASE_URL"]', '"postgresql://ann@localhost/shop"')
    )
    assert set_up(tmp_path, folder)["shop"]["level"] == "runnable"
