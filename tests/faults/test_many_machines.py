"""Three machines, each in a network namespace of its own, share a run through servers that ask for passwords."""

import ctypes
import os
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import quote

import psutil
import pymongo
import pytest

from tests.support.app import serve
from tests.support.census import Sites
from tests.support.machine import Machine, eventually
from tests.support.web import LoggedWeb, own_name
from trawl.core.store.queue import presence
from trawl.demo import loopback
from trawl.deploy import servers

pytestmark = [
    pytest.mark.fault,
    pytest.mark.skipif(os.geteuid() != 0, reason="needs root"),
    pytest.mark.skipif(not shutil.which("ip"), reason="needs iproute2"),
]
CLONE_NEWNET = 0x40000000
HUB = "10.77.0.1"
SECRET = "opensesame"  # in every password, however that is encoded
MONGO_PASSWORD, REDIS_PASSWORD = f"m@{SECRET}/1:%", f"r#{SECRET}?2&"


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextmanager
def inside(network=None):
    """Move this thread, and all that it starts, into a network namespace; by default a new one, which is yielded."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as outer:
        assert (libc.setns(network, CLONE_NEWNET) if network else libc.unshare(CLONE_NEWNET)) == 0
        try:
            yield network or os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        finally:
            assert libc.setns(outer.fileno(), CLONE_NEWNET) == 0


def urls(mongo_password=MONGO_PASSWORD, redis_password=REDIS_PASSWORD):
    return {
        "TRAWL_MONGO_URL": f"mongodb://trawl:{quote(mongo_password, safe='')}@{HUB}:27017/trawl",
        "TRAWL_REDIS_URL": f"redis://:{quote(redis_password, safe='')}@{HUB}:6379/0",
    }


class Vm(Machine):
    """Wired to the hub's bridge."""

    def __init__(self, folder, number):
        folder.mkdir()
        super().__init__(folder, **urls())
        self.address, self._cable = f"10.77.0.{10 + number}", f"vm{number}"
        with inside() as self.network:
            ip("link set lo up")
        ip(f"link add {self._cable} type veth peer name eth0 netns /proc/{os.getpid()}/fd/{self.network}")
        ip(f"link set {self._cable} master hub up")
        with inside(self.network):
            ip(f"address add {self.address}/24 dev eth0", "link set eth0 up")

    def up(self):
        with inside(self.network):
            return self("up", "--workers", 1, "--site-workers", 0, "--no-web")

    def plug(self, plugged):
        """Unplugged, its packets vanish without a word."""
        ip(f"link set {self._cable} {'master hub' if plugged else 'nomaster'}")

    def log(self, name):
        return (self.settings.logs / f"{name}.log").read_text()

    def close(self):
        super().close()
        os.close(self.network)


@pytest.fixture
def hub(tmp_path):
    """The operator's machine, with MongoDB and Redis set up as docs/tasks/deploy.md says."""
    with inside() as network:
        ip("link set lo up", "link add hub type bridge", f"address add {HUB}/24 dev hub")
        ip("link set hub address 02:00:00:00:00:01 up")  # or it would change as cables come and go
        hub = Machine(tmp_path, **urls())
        try:
            (tmp_path / "data").mkdir()
            mongod, redis = (servers.program(hub.settings, name, print) for name in ("mongod", "redis-server"))
            hub.start("--dbpath", "data", "--auth", "--bind_ip", f"127.0.0.1,{HUB}", "--nounixsocket", program=[mongod])
            (tmp_path / "redis.conf").write_text(f'bind {HUB}\nrequirepass "{REDIS_PASSWORD}"\nsave ""\n')
            started = hub.start("redis.conf", program=[redis])
            with pymongo.MongoClient("127.0.0.1", serverSelectionTimeoutMS=120_000) as first_login:
                first_login.admin.command("createUser", "admin", pwd="another", roles=["root"])
            with pymongo.MongoClient("127.0.0.1", username="admin", password="another") as admin:
                admin.trawl.command("createUser", "trawl", pwd=MONGO_PASSWORD, roles=["readWrite"])
            eventually(lambda: "Ready to accept" in started.log.read_text())
            yield hub
        finally:
            hub.close()
            os.close(network)
            shutil.rmtree(tmp_path / "data")


def test_one_is_cut_off_and_one_joins_late_and_no_password_shows(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(loopback, "LOOPBACK", HUB)
    held, answered, release = Counter(), Counter(), threading.Event()

    def site(request):
        visitor = request.connection.getpeername()[0]
        if answered[visitor] >= 30 and not release.is_set():
            held[visitor] += 1
            release.wait()
        answered[visitor] += 1
        return own_name(request)

    with ExitStack() as stack:
        web = stack.enter_context(LoggedWeb(tmp_path))
        steady, cut_off, late = vms = [Vm(tmp_path / f"vm{number}", number) for number in range(3)]
        for vm in vms:
            stack.callback(vm.close)
        stack.callback(cut_off.plug, True)
        stack.callback(release.set)
        sites = Sites(web, tmp_path, 600)
        web.sites = dict.fromkeys(sites.domains, site)

        said = [steady.up(), cut_off.up()]
        limits = "--batch-size", 20, "--concurrency", 10, "--per-address", 100
        said.append(hub(*sites.census("top", *limits, "--detach")))
        eventually(lambda: held[steady.address] and held[cut_off.address])
        cut_off.plug(False)
        said.append(late.up())
        eventually(lambda: held[late.address])
        commands = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                commands += process.cmdline() if process.cwd().startswith(str(tmp_path)) else []
        release.set()

        sites.assert_whole(hub, "top")
        assert all(answered[vm.address] >= 30 for vm in vms)
        assert hub.store.db.batches.count_documents({"failures": {"$gt": 0}})  # taken from the one that was cut off

        # It comes back with stale leases, changes nothing, and is of use again.
        records = hub.export("top")
        cut_off.plug(True)
        eventually(lambda: [worker.busy for worker in presence.workers(hub.store)] == [False] * 3, seconds=150)
        assert hub.export("top") == records
        sites.assert_whole(hub, "top")
        said += [steady("down"), late("down")]
        again = Sites(web, tmp_path, 5, label="again")
        hub(*again.census("again", "--detach"))
        again.assert_whole(hub, "again")

        doctor = ["doctor", "--resolver", web.resolver, "--rate", 5]
        said += [hub("status"), hub(*doctor)]
        assert "without a" not in said[-1].stdout
        wrong = urls(f"{SECRET}-1", f"{SECRET}-2")
        said += [hub("status", env=wrong, code=1), hub(*doctor, env=wrong, code=1)]
        assert said[-1].stdout.count("refused the login") == 2
        with serve(hub) as app:
            pages = [app.get(path) for path in ("/", "/rq/", "/rq/0/data/workers.json", "/metrics", "/healthz")]
            assert all(page.ok for page in pages)

    logs = [
        path.read_text() for pattern in ("*.log", "*.conf", "*.json") for path in tmp_path.glob(f"vm*/**/{pattern}")
    ]
    logs += [path.read_text() for path in tmp_path.glob("*.log")]
    assert commands.count("census") >= 3
    assert "no database" in cut_off.log("retry")
    for text in (*commands, *logs, *(page.text for page in pages), *(done.stdout + done.stderr for done in said)):
        assert SECRET not in text
