"""Every package that is imported is declared, and a private name that Trawl uses is still where it was."""

import ast
import inspect
import pkgutil
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SOURCE = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
RUNTIME = {canonicalize_name(each.name): each for each in map(Requirement, PROJECT["project"]["dependencies"])}
DEV = {canonicalize_name(Requirement(each).name) for each in PROJECT["dependency-groups"]["dev"]}

# What Trawl overrides, sets or calls that its package does not document. An override whose name has moved
# raises nothing: it is just never called.
PRIVATE = {
    "urllib3": [
        "urllib3._collections:RecentlyUsedContainer",
        "urllib3.connection:HTTPConnection._new_conn",
        "urllib3.connection:HTTPConnection.response_class",
        "urllib3:HTTPConnectionPool.ConnectionCls",
    ],
    "pyopenssl": [
        "OpenSSL._util:ffi",
        "OpenSSL._util:lib",
        "OpenSSL.SSL:Context._context",
        "OpenSSL.SSL:Connection._reverse_mapping",
        "OpenSSL.SSL:Connection._ssl",
        "OpenSSL.crypto:X509Store._store",
    ],
    "utls": ["utls._utls:CoreError", "utls._utls:MemoryBio", "utls:SSLContext._ctx"],
    "rq": [
        "rq:Worker._stop_requested",
        "rq:Worker.fork_work_horse",
        "rq:Worker.get_heartbeat_ttl",
        "rq:Worker.handle_warm_shutdown_request",
        "rq:Worker.handle_work_horse_killed",
        "rq:Worker.maintain_heartbeats",
        "rq:Worker.set_shutdown_requested_date",
        "rq:Worker.subscribe",
        "rq.job:Job._failure_callback_name",
        "rq.job:Job._stopped_callback_name",
        "rq.job:Job._success_callback_name",
        "rq.job:Job.webhooks",
        "rq.job_lifecycle:record_job_failure",
        "rq.serializers:PickleSerializer",
    ],
    "rq-dashboard": [
        "rq_dashboard.web:Worker",
        "rq_dashboard.web:config.serializer",
        "rq_dashboard.web:list_jobs",
        "rq_dashboard.web:list_workers",
        "rq_dashboard.web:requeue_all",
        "rq_dashboard.web:requeue_job_view",
    ],
    "pymongo": ["pymongo:MongoClient._select_server", "pymongo.synchronous.monitor:_shutdown_resources"],
    "flask-smorest": ["flask_smorest:Api._register_error_handlers"],
}


@cache
def distributions():
    return {module: set(map(canonicalize_name, names)) for module, names in packages_distributions().items()}


def sources(folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*.py")]


def imports(folders):
    """The dotted names that these folders import from other packages."""
    own = {*SOURCE, "benchmarks", "examples", "tests", *sys.stdlib_module_names}
    own |= {"compression", "backports"}  # zstd is in one or the other, by Python's version
    names = set()
    for path in sources(folders):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {name for name in names if name.partition(".")[0] not in own}


def provided_by(name):
    return distributions().get(name.partition(".")[0], set())


def test_what_the_product_imports_is_declared():
    used = imports(SOURCE)
    assert {name for name in used if not provided_by(name) & RUNTIME.keys()} == set()
    assert {"requests", "beautifulsoup4"} <= set().union(*map(provided_by, used))
    assert {name for name in used if "._" in name and not provided_by(name) & PRIVATE.keys()} == set()


def test_what_tests_and_benchmarks_import_is_declared():
    used = {
        name for name in imports(["tests", "benchmarks", "examples"]) if not name.startswith(("scrapy", "atheris"))
    }  # installed apart
    assert {name for name in used if not provided_by(name) & {*RUNTIME, *DEV}} == set()


@pytest.mark.parametrize("package", PRIVATE)
def test_a_package_whose_private_names_are_used_is_capped(package):
    assert "<" in {each.operator for each in RUNTIME[package].specifier}


@pytest.mark.parametrize("name", [name for names in PRIVATE.values() for name in names])
def test_a_private_name_has_not_moved(name):
    path, _, attribute = name.rpartition("." if "." in name.partition(":")[2] else ":")
    owner = pkgutil.resolve_name(path)
    if not hasattr(owner, attribute):  # then each instance must be given it
        classes = [each for each in inspect.getmro(owner) if each.__module__ not in sys.stdlib_module_names]
        assert re.search(rf"self\.{attribute}\b[^=\n]*= ", "".join(map(inspect.getsource, classes)))


def test_openssl_has_every_function_that_is_called():
    from OpenSSL._util import lib

    called = {name for path in sources(["trawl/core"]) for name in re.findall(r"\blib\.([A-Z]\w+)", path.read_text())}
    assert called and {name for name in called if not hasattr(lib, name)} == set()
