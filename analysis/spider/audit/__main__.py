"""`python -m trawl.analysis.spider.audit RUN`."""

from trawl.analysis.base import script
from trawl.analysis.spider.audit import ANALYSIS

script(ANALYSIS)
