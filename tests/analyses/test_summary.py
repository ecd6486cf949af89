"""A census's summary is made again when the detectors change, and only then."""

import importlib
import sys

from tests.analyses.seeding import ask, census, pick, site
from trawl.analysis import census as census_package
from trawl.jobs.census import JOB

DETECTOR = """
from trawl.analysis.census.detector import Finds

class Animals(Finds):
    question = "Which headers name an animal?"
    part = "animals"

    def detect(self, line):
        return [{}] if ANIMAL in line.value else []

ANALYSIS = Animals("animals")
"""


def test_a_new_or_changed_detector_finds_things_in_a_run_already_summarised(store, tmp_path, monkeypatch):
    run = census(store, [site("X-Pet: otter"), site("X-Pet: wombat")])
    summary = run.collection(store, "summary")
    ask(store, run, "names")
    summary.insert_one({"_id": "mark"})
    ask(store, run, "names")
    assert summary.find_one("mark")

    monkeypatch.setattr(census_package, "__path__", [*census_package.__path__, str(tmp_path)])
    own = JOB.analyses()
    monkeypatch.setattr(
        JOB, "analyses", lambda: [*own, importlib.import_module("trawl.analysis.census.animals").ANALYSIS]
    )
    for animal in ("otter", "wombat"):
        (tmp_path / "animals.py").write_text(DETECTOR.replace("ANIMAL", repr(animal)))
        importlib.invalidate_caches()
        try:
            assert pick(ask(store, run, "animals"), "value") == [(animal,)]
        finally:
            del sys.modules["trawl.analysis.census.animals"]
