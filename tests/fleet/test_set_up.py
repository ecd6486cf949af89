"""bin/environment.py, on a copy with requirements of its own. pip is given no index."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.support.machine import ROOT

pytestmark = pytest.mark.fault


@pytest.fixture
def checkout(tmp_path):
    """It pins a package that comes only as source, which does not build."""
    for folder in ("bin", "path", "packages", "otter-1.0"):
        (tmp_path / folder).mkdir()
    shutil.copy(ROOT / "bin/environment.py", tmp_path / "bin")
    (tmp_path / "requirements.txt").write_text("otter==1.0\n")
    backend = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    (tmp_path / "otter-1.0/pyproject.toml").write_text(backend)
    (tmp_path / "otter-1.0/backend.py").write_text("raise SystemExit('cc: not found')")
    with tarfile.open(tmp_path / "packages/otter-1.0.tar.gz", "w:gz") as source:
        source.add(tmp_path / "otter-1.0", "otter-1.0")
    return tmp_path


def set_up(checkout, **pip):
    env = {"PATH": str(checkout / "path"), "PIP_CONFIG_FILE": os.devnull}
    env |= pip or {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(checkout / "packages")}
    command = [sys.executable, "-I", checkout / "bin/environment.py", "requirements.txt"]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_a_missing_wheel_is_named_and_the_next_python_is_tried(checkout):
    said = set_up(checkout).stderr
    assert f"Python 3.{sys.version_info.minor}: otter" in said and "compiler" in said and "network" not in said

    # This stands in for another release, for which there is a wheel.
    with zipfile.ZipFile(checkout / "otter-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("otter-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: otter\nVersion: 1.0\n")
        wheel.writestr("otter-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("otter-1.0.dist-info/RECORD", "")
    other = checkout / "path/python3.12"
    other.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo Python 3.99.0 && exit\n'
        f'{shutil.which("cp")} "{wheel.filename}" "{checkout}/packages"\nexec "{sys.executable}" "$@"\n'
    )
    other.chmod(0o755)
    done = set_up(checkout)
    assert done.returncode == 0, done.stderr
    assert (checkout / ".venv/requirements.txt").exists()


def test_the_network_is_blamed_when_it_is_at_fault(checkout):
    assert "check the network" in set_up(checkout, PIP_INDEX_URL="http://127.0.0.1:1/", PIP_RETRIES="1").stderr
