# docker compose up                      the API, and a pre-generation that fills its store
# docker compose --profile cluster up    also a Dask scheduler, its workers and a job for them
# docker compose --profile gpu up        also a pre-generation of eroded chunks on an NVIDIA GPU
#
# The TGEN_* variables come from your shell or from a .env file. docs/deployment.md lists them.

name: tgen

x-build-args: &build-args
  UID: ${TGEN_UID:-1000}

x-world: &world
  TGEN_PROFILE: ${TGEN_PROFILE:-demo}
  TGEN_SEED: ${TGEN_SEED:-26879}
  TGEN_ENGINE: ${TGEN_ENGINE:-auto}
  TGEN_WORKERS: ${TGEN_WORKERS:-}

x-service: &service
  build:
    context: .
    args: *build-args
  environment: *world
  volumes:
    - store:/store
    - ./binaries:/binaries:ro
    - ./dumps:/dumps
  # Every request is a line, and Docker's usual log grows without end.
  logging:
    driver: local
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# The image's health check asks the API, which these services do not run.
x-background: &background
  <<: *service
  healthcheck:
    disable: true
  restart: "on-failure:3"

x-cluster: &cluster
  <<: *background
  profiles: [cluster]
  build:
    context: .
    args:
      <<: *build-args
      EXTRAS: cluster
  # Dask runs whatever it is sent, so it gets a network of its own and publishes no port.
  networks: [cluster]

services:
  api:
    <<: *service
    command: tgen serve
    environment:
      <<: *world
      TGEN_TOKEN: ${TGEN_TOKEN:-}
      TGEN_ROOT_PATH: ${TGEN_ROOT_PATH:-}
      # Other containers know it as api.
      TGEN_ALLOWED_HOSTS: api,${TGEN_ALLOWED_HOSTS:-}
      TGEN_ANONYMOUS_QUOTA: ${TGEN_ANONYMOUS_QUOTA:-}
      TGEN_ANONYMOUS_WORLDS: ${TGEN_ANONYMOUS_WORLDS:-}
      TGEN_CORS_ORIGINS: ${TGEN_CORS_ORIGINS:-}
    ports:
      - ${TGEN_PUBLISH:-127.0.0.1:8000}:8000
    restart: unless-stopped

  pregen:
    <<: *background
    command: tgen pregen ${TGEN_AREA:---center 32803,32803 --radius 8}
    cpu_shares: 128

  scheduler:
    <<: *cluster
    command: >-
      dask scheduler --host ${TGEN_CLUSTER_HOST:-scheduler} --port ${TGEN_CLUSTER_PORT:-8786}
      --no-dashboard --dashboard-address ${TGEN_CLUSTER_HOST:-scheduler}:0
    restart: unless-stopped

  # No nanny: Docker restarts a worker, and guests already run in processes of their own.
  worker:
    <<: *cluster
    command: >-
      dask worker tcp://${TGEN_CLUSTER_HOST:-scheduler}:${TGEN_CLUSTER_PORT:-8786}
      --interface ${TGEN_CLUSTER_INTERFACE:-eth0} --nthreads 1 --no-nanny
      --no-dashboard --dashboard-address 127.0.0.1:0
    depends_on: [scheduler]
    deploy:
      replicas: ${TGEN_CLUSTER_WORKERS:-2}
    restart: unless-stopped

  cluster-pregen:
    <<: *cluster
    command: >-
      tgen pregen ${TGEN_CLUSTER_AREA:---center 32803,32803 --radius 32}
      --scheduler tcp://${TGEN_CLUSTER_HOST:-scheduler}:${TGEN_CLUSTER_PORT:-8786}
    depends_on: [worker]

  gpu-pregen:
    <<: *background
    profiles: [gpu]
    build:
      context: .
      args:
        <<: *build-args
        EXTRAS: gpu
    command: tgen pregen ${TGEN_GPU_AREA:---center 32803,32803 --radius 16} --post erode
    environment:
      <<: *world
      TGEN_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

networks:
  cluster:
    internal: true

volumes:
  store:
