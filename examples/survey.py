"""Trawl from Python: take a census of a list, and end in a pandas table of grades by server.

    pip install pandas
    python examples/survey.py hosts.txt

Further arguments are the census's keywords, such as rate=200 or allow_private=yes.
"""

import sys
from itertools import islice

import pandas

import trawl

path, options = sys.argv[1], dict(word.split("=", 1) for word in sys.argv[2:])

with trawl.connect() as fleet:
    run = fleet.census(path, series="survey", **options)
    run.wait(progress=lambda status: print(f"{status['done']:,} of {status['total']:,}", file=sys.stderr))

    print("Eggs:")
    for egg in run.analyze("eggs", top=5):
        print(f"  {egg['name']}: {egg['value']!r}")
    print("Without HSTS:")
    for record in islice(run.find("is:https -header:strict-transport-security"), 5):
        print(f"  {record['domain']}")
    print(run.changes().notes[0])

    sites = run.to_arrow(where="-grade:none", details=True).to_pandas()

sites["server"] = [next((value for name, value in lines if name.lower() == "server"), "") for lines in sites["headers"]]
print(pandas.crosstab(sites["server"].str.partition("/")[0].rename("server"), sites["grade"]))
