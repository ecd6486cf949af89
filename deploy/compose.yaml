# A whole fleet on one Docker host. Put three secrets of letters and digits in deploy/.env:
#   MONGO_PASSWORD=...  REDIS_PASSWORD=...  TRAWL_API_TOKEN=...
# Then, in this folder:
#   docker compose up -d --build --scale census=4
#   docker compose run --rm -T trawl census - --name top --detach < domains.txt
name: trawl

x-logging: &logging
  driver: local
  options: {max-size: 10m, max-file: "3"}

x-servers: &servers
  TRAWL_MONGO_URL: mongodb://trawl:${MONGO_PASSWORD:?set it in deploy/.env}@mongodb/trawl?authSource=admin
  TRAWL_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis/0

x-trawl: &trawl
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment: *servers
  depends_on: [mongodb, redis]  # the order of stopping; Trawl waits for them by itself
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  ulimits: {nofile: 65536}
  logging: *logging

services:
  census:
    <<: *trawl
    command: [worker, census, --max-jobs, "0"]
    deploy: {replicas: 3}
  sites:
    <<: *trawl
    command: [worker, sites, --max-jobs, "0"]
    deploy: {replicas: 2}
  posts:
    <<: *trawl
    command: [worker, posts, --max-jobs, "0"]
    deploy: {replicas: 2}
  retry:
    <<: *trawl
    command: [retry-worker]
  web:
    <<: *trawl
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *servers
      TRAWL_API_TOKEN: ${TRAWL_API_TOKEN:?set it in deploy/.env}
    ports: ["127.0.0.1:8002:8002"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8002/healthz')"]
  trawl:  # for `docker compose run`
    <<: *trawl
    command: [status]
    profiles: [commands]
    restart: "no"

  mongodb:
    image: mongo:8.0
    command: [--quiet]
    environment:
      GLIBC_TUNABLES: glibc.pthread.rseq=1  # with the 0 that the image sets, MongoDB does not start on recent kernels
      MONGO_INITDB_ROOT_USERNAME: trawl
      MONGO_INITDB_ROOT_PASSWORD: ${MONGO_PASSWORD}
    volumes: ["mongodb:/data/db"]
    restart: unless-stopped
    stop_grace_period: 60s
    ulimits: {nofile: 65536}
    logging: *logging
  redis:
    image: redis:8
    command: [redis-server, /etc/redis.conf]
    configs: [{source: redis, target: /etc/redis.conf}]
    restart: unless-stopped
    logging: *logging

configs:
  redis:  # a file keeps the password out of the process list; nothing is saved, because the ledger refills Redis
    content: |
      requirepass ${REDIS_PASSWORD}
      save ""

volumes:
  mongodb:
