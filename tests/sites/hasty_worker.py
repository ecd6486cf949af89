"""`trawl`, with a worker that waits seconds where it would wait minutes."""

from core.net import outages
from trawl.cli import main
from workers.sites import slice as slices

if __name__ == "__main__":
    outages.REFUSAL_PATIENCE = outages.SILENCE_PATIENCE = 2.0
    slices.SECONDS = 1.5
    main()
