"""Brings .venv up to date with the requirement files that are named. Runs on any Python 3."""

import fcntl
import os
import shutil
import subprocess
import sys
import venv

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, "bin", "python")
# The checkout is put on the path relative to site-packages, so that it can be moved.
LINK = "import site; open(site.getsitepackages()[0] + '/trawl.pth', 'w').write('../../../..')"


def read(path: str) -> str:
    if not os.path.exists(path):
        return ""
    with open(path) as file:
        return file.read()


def update(names: "list[str]") -> None:
    if not (os.path.exists(PYTHON) and os.path.exists(os.path.join(VENV, "requirements.txt"))):
        venv.create(VENV, clear=True, symlinks=True, with_pip=True)
        subprocess.run([PYTHON, "-c", LINK], check=True)
    for name in names:
        wanted, installed = os.path.join(ROOT, name), os.path.join(VENV, name)
        if read(wanted) != read(installed):
            print(f"Installing {name} into {VENV} (once)", file=sys.stderr)
            pip = [PYTHON, "-m", "pip", "install", "-qq", "--disable-pip-version-check", "--no-deps"]
            subprocess.run([*pip, "-r", wanted], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
            # Where PYTHONDONTWRITEBYTECODE is set, as in many containers, every command would compile Trawl again.
            subprocess.run([PYTHON, "-m", "compileall", "-qq", "-x", r"/\.venv/|/\.git/", ROOT], check=False)
            shutil.copyfile(wanted, installed)


if __name__ == "__main__":
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            update(sys.argv[1:])
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(
                f"trawl: could not set up {VENV}: {error}\n"
                "It needs the network, a folder that you may write to, and Python's venv module (python3-venv)."
            )
