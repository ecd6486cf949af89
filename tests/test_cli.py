import subprocess
import sys

from trawl.cli import COMMANDS, cli

HEAVY = {"pymongo", "redis", "rq", "OpenSSL", "numpy", "scipy", "flask", "requests", "trafilatura", "pyarrow", "rich"}


def test_help_loads_no_heavy_library():
    argv = [sys.executable, "-P", "-X", "importtime", "-m", "trawl", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & HEAVY


def test_every_command_has_help(capsys):
    for name in (name for section in COMMANDS.values() for name in section):
        assert cli.main([name, "-h"], prog_name="trawl", standalone_mode=False) == 0
        assert f"Usage: trawl {name}" in capsys.readouterr().out


def test_a_mistyped_command_gets_a_hint(machine):
    assert "Did you mean 'census'?" in machine("censsus", code=2).stderr


def test_the_shell_can_complete_commands_and_flags(machine):
    for typed, completion in [("trawl cen", "census"), ("trawl census --dry", "--dry-run")]:
        asked = {"_TRAWL_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
        assert machine(env=asked).stdout == f"plain,{completion}\n"
