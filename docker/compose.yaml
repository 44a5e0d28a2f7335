# One batch on a scheduler and any number of workers. Give absolute paths to folders that exist:
#   SCENES=/path/to/scenes MAPS=/path/to/maps OWNER="$(id -u):$(id -g)" \
#     docker compose -f docker/compose.yaml up --build --scale worker=4 --exit-code-from batch
name: geoinfer

x-common: &common
  image: geoinfer:cpu
  pull_policy: never
  user: ${OWNER:?set it to your user and group ids, as UID:GID}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Workers read the scenes themselves, so they must see them at the same path as the batch does.
x-scenes: &scenes
  type: bind
  source: ${SCENES:?set it to the folder of scenes}
  target: /scenes
  read_only: true
  bind: {create_host_path: false}

services:
  scheduler:
    <<: *common
    build: {context: .., dockerfile: docker/cpu.Dockerfile}
    entrypoint: [dask, scheduler, --port=8786, --no-dashboard]
    networks: [cluster]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786)).close()"]
      interval: 30s
      start_period: 60s
      start_interval: 1s

  worker:
    <<: *common
    entrypoint:
      - dask
      - worker
      - tcp://scheduler:8786
      - --nthreads=${THREADS:-2}
      - --memory-limit=0
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    volumes: [*scenes]
    networks: [cluster, downloads]
    depends_on: {scheduler: {condition: service_healthy}}

  batch:
    <<: *common
    command: batch /scenes --output /maps --scheduler tcp://scheduler:8786 ${OPTIONS:-}
    volumes:
      - *scenes
      # Docker would make a missing folder for root, where the calling user cannot write.
      - type: bind
        source: ${MAPS:?set it to the folder for the maps}
        target: /maps
        bind: {create_host_path: false}
    networks: [cluster, downloads]
    depends_on:
      scheduler: {condition: service_healthy}
      worker: {condition: service_started}

networks:
  # Whoever reaches a Dask scheduler can run any code on it. It publishes no port, and `isolated`
  # (Docker 28) leaves even the host without an address on this network.
  cluster:
    internal: true
    driver_opts: {com.docker.network.bridge.gateway_mode_ipv4: isolated}
  # For scenes at URLs.
  downloads: {}
