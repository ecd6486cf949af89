"""Work that fails every time."""

import pytest

from tests.support.census import Sites
from tests.support.faulty_worker import FAULTY
from trawl.core.store.queue import dead_letters

pytestmark = pytest.mark.fault


def staff(machine):
    for _ in range(2):
        machine.start("worker", "census", "--max-jobs", 0, program=FAULTY)
        machine.start("retry-worker")


@pytest.mark.parametrize(
    ("fault", "cause"), [("crash", "signal 9"), ("hang", "overran"), ("wait", "overran"), ("raise", "choked")]
)
def test_one_domain_that_fails_its_job_every_time(tenant, web, run, fault, cause):
    sites = Sites(web, tenant.folder, 100, extra=[(37, f"{fault}-1")])
    tenant(*sites.census(run, "--detach"))
    staff(tenant)
    sites.assert_whole(tenant, run, failed=[sites.domains[37]])
    [letter] = dead_letters.select(tenant.store, {}, 10)
    assert (letter.parked, letter.failures) == (True, 3)
    assert cause in tenant("status", run).stdout
    assert cause in tenant.export(run)[37]["error"]

    (tenant.folder / "cured").touch()
    tenant("requeue", run)
    sites.assert_whole(tenant, run)


def test_when_a_fifth_of_all_batches_always_fail_the_good_ones_finish_first(tenant, web, run):
    poisoned = [(place, f"crash-{place}") for place in range(0, 500, 50)]
    sites = Sites(web, tenant.folder, 500, extra=poisoned)
    tenant(*sites.census(run, "--batch-size", 10, "--detach"))
    (tenant.folder / "alone").touch()  # a good batch that dies with a bad one must wait its turn among those
    staff(tenant)
    sites.assert_whole(tenant, run, failed=[sites.domains[place] for place, _ in poisoned])
    asked = {request.host: request.at for request in web.requests}
    good = [asked[domain] for place, domain in enumerate(sites.domains) if place % 50 >= 10]
    rescued = [asked[domain] for place, domain in enumerate(sites.domains) if 0 < place % 50 < 10]
    assert max(good) < min(rescued)
    assert tenant.progress(run).dead_letters == 10
