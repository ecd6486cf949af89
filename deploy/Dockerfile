# From the top of a checkout: docker build -f deploy/Dockerfile -t trawl .
FROM python:3.11-slim-bookworm

WORKDIR /opt/trawl
COPY requirements.txt .
RUN pip install --no-cache-dir --no-deps -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --uid 1000 --create-home trawl

USER 1000
WORKDIR /home/trawl
ENTRYPOINT ["trawl"]
CMD ["worker", "census", "--max-jobs", "0"]
