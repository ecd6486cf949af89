# `honcho start -c census=4`. honcho stops everything when one process exits, so none of these does.
census: exec bin/trawl worker census --max-jobs 0
sites: exec bin/trawl worker sites --max-jobs 0
posts: exec bin/trawl worker posts --max-jobs 0
# For --render, on a machine with Chromium:
# render: exec bin/trawl worker render --max-jobs 0
retry: exec bin/trawl retry-worker
web: exec bin/trawl serve --wait-for-port
