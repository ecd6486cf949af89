"""Job adverts in headers."""

from collections.abc import Iterator

from trawl.analysis import language, lexicon
from trawl.analysis.base import Column, script
from trawl.analysis.census.detector import Finds
from trawl.analysis.census.summary.lines import Line
from trawl.analysis.lexicon import fits, pattern
from trawl.core.store.connections import Document


class Recruiting(Finds):
    question = "Who hires through headers?"
    part = "recruiting"
    decodes = True
    details = (Column("link", "url"),)

    def detect(self, line: Line) -> Iterator[Document]:
        name, value = line.name, line.value[:2000]
        standard = name in lexicon.words("standard_headers")
        if standard and (" " not in value or fits("eggs.lists", name)):
            return
        named = fits("finds.recruiting.names", name) and not fits("finds.recruiting.machine_names", name)
        if not named and " " not in value and "/" not in value and "oin" not in value and value.isascii():
            return
        said = bool(pattern("finds.recruiting.phrases").search(value))
        if standard and not said:
            return
        links = [link.rstrip(".,;:!?)") for link in pattern("finds.recruiting.link").findall(value)]
        to_jobs = [link for link in links if pattern("finds.recruiting.job_link").search(link)]
        # A link to jobs is an advert under a name like X-Hacker, and plumbing under one like X-Original-Url.
        invites = to_jobs and not fits("finds.links.machine_names", name)
        if (
            said
            or (invites and (language.read_name(name).human or language.read(value).human >= 2))
            or (named and (links or " " in value or value.lower() in ("yes", "true", "always")))
            or (named and value.startswith("/") and pattern("finds.recruiting.job_link").search(value))
        ):
            link = next(iter(to_jobs or links), None)
            if link and "://" not in link and "@" not in link:
                link = f"https://{link}"
            yield {"link": link}


ANALYSIS = Recruiting("recruiting")

if __name__ == "__main__":
    script(ANALYSIS)
