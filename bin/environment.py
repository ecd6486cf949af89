"""Brings .venv up to date with the requirement files that are named. Runs on any Python 3."""

import fcntl
import os
import re
import shutil
import subprocess
import sys

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, "bin", "python")
# The checkout is put on the path relative to site-packages, so that it can be moved.
LINK = "import site; open(site.getsitepackages()[0] + '/trawl.pth', 'w').write('../../../..')"
RUNTIME = "requirements.txt"
OTHER_PYTHONS = ["python3.15", "python3.14", "python3.13", "python3.12", "python3.11"]
BEGUN = re.compile(r"(?:Collecting|Processing) (?:\S*/)?(\S+)")  # pip stops at the package that fails
NO_NETWORK = re.compile(r"connection broken|Could not fetch URL|(Connection|ReadTimeout|Proxy|SSL)Error|HTTP error")


class Unfit(Exception):
    """One Python cannot be used, but another might."""


def read(path: str) -> str:
    if not os.path.exists(path):
        return ""
    with open(path) as file:
        return file.read()


def run(*command: str) -> "tuple[bool, str]":
    """Whether it succeeded, and all that it printed."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode == 0, done.stdout.decode(errors="replace").strip()


def pythons() -> "dict[str, str]":
    """One Python of each release on this machine, by its name. This one comes first."""
    found = {}
    for path in filter(None, [sys.executable, *map(shutil.which, OTHER_PYTHONS)]):
        works, version = run(path, "--version")
        if works:
            found.setdefault(version.rpartition(".")[0], path)
    return found


def create(python: str) -> None:
    made, output = run(python, "-I", "-m", "venv", "--clear", VENV)
    if "ensurepip" in output:
        raise Unfit("it lacks the venv module; on Debian and Ubuntu, install python3-venv")
    if not made:
        raise OSError(output)
    subprocess.run([PYTHON, "-c", LINK], check=True)


def install(name: str) -> None:
    wanted, installed = os.path.join(ROOT, name), os.path.join(VENV, name)
    if read(wanted) == read(installed):
        return
    print(f"Installing {name} into {VENV} (once)", file=sys.stderr)
    done, output = run(PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--no-deps", "-r", wanted)
    if not done:
        raise failure(output)
    # Where PYTHONDONTWRITEBYTECODE is set, as in many containers, every command would compile Trawl again.
    subprocess.run([PYTHON, "-m", "compileall", "-qq", "-x", r"/\.venv/|/\.git/", ROOT], check=False)
    shutil.copyfile(wanted, installed)


def failure(output: str) -> Exception:
    """The cause in what pip printed."""
    missing = re.search(r"No matching distribution found for (\S+)", output)
    if "subprocess-exited-with-error" in output and not missing:
        names = re.findall(r"Failed building wheel for (\S+)", output) or BEGUN.findall(output)[-1:]
        return Unfit(
            f"{', '.join(names) or 'a package'} has no wheel for it, and could not be built here; "
            "that takes a C and C++ compiler, and Python's headers"
        )
    ending = "\n".join(output.splitlines()[-4:])
    if NO_NETWORK.search(output):
        return OSError(f"pip cannot reach its package index; check the network and any proxy.\n{ending}")
    return Unfit(f"pip finds no {missing[1]} for it") if missing else OSError(f"pip failed.\n{ending}")


def rebuild() -> None:
    """Make .venv anew, with the first Python that can install what Trawl needs."""
    causes = []
    for release, python in pythons().items():
        try:
            create(python)
            install(RUNTIME)
            return
        except Unfit as error:
            causes.append(f"{release}: {error}.")
    raise Unfit("\n".join(["no Python on PATH will do.", *causes, "Mend that, or install another from 3.11 on."]))


def update(names: "list[str]") -> None:
    if not (os.path.exists(PYTHON) and os.path.exists(os.path.join(VENV, RUNTIME))):
        rebuild()
    try:
        install(RUNTIME)
    except Unfit:  # an upgrade has pinned what this Python cannot have
        rebuild()
    for name in names:
        install(name)


if __name__ == "__main__":
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            update(sys.argv[1:])
        except (Unfit, OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"trawl: could not set up {VENV}: {error}")
