# cp .env.example .env, fill it in, then: docker compose up -d. See docs/self-hosting.md.
name: reprobot

x-service: &service
  image: ${REPRO_IMAGE:-reprobot}
  pull_policy: never
  user: "1000:1000"
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  pids_limit: 128
  tmpfs: ["/tmp:size=64m"]
  logging:
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

x-checks: &checks {interval: 20s, timeout: 15s, retries: 3, start_period: 60s}

# A name with no value passes on what .env says, if anything. Experiment workers get nothing that is not listed.
x-queue-settings: &queue-settings
  REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, for example from openssl rand -hex 24}@redis:6379/0
  REPRO_QUEUE_MB:
  REPRO_RETENTION_DAYS:
  REPRO_LEASE_SECONDS:
  REPRO_SWEEP_SECONDS:
  REPRO_MAX_ATTEMPTS:
  REPRO_RETRY_SECONDS:
  REPRO_PROGRESS_SECONDS:
  REPRO_JOB_SECONDS:
  REPRO_STOP_SECONDS:

x-worker-check: &worker-check
  <<: *checks
  test: ["CMD-SHELL", "find /tmp/alive -mmin -2 | grep -q ."]

x-worker: &worker
  <<: *service
  command: [python, -m, workers, cpu]
  environment:
    <<: *queue-settings
    REPRO_ALIVE_FILE: /tmp/alive
    REPRO_RUNNER_SOCKET: /run/repro/runner.sock
    REPRO_MODEL_DIR: /models
    REPRO_CACHE_MB:
    REPRO_DOWNLOAD_MB:
    REPRO_ALLOWED_PACKAGES:
    REPRO_TORCH_INDEX:
    REPRO_CONDA:
    REPRO_WHEEL_HOSTS:
    REPRO_GPU_PYTHONS:
    UV_DEFAULT_INDEX:
  networks: [queue, outside]
  mem_limit: 4g
  memswap_limit: 4g
  pids_limit: 1024
  tmpfs: ["/tmp:size=1g"]
  stop_grace_period: 40s
  healthcheck: *worker-check

# The sandbox polls its limits. These are the hard ones.
x-runner: &runner
  <<: *service
  command: [repro, runner]
  environment:
    REPRO_RUNNER_SOCKET: /run/repro/runner.sock
    TMPDIR: /scratch
  network_mode: none
  mem_limit: ${REPRO_RUNNER_MEMORY:-8g}
  memswap_limit: ${REPRO_RUNNER_MEMORY:-8g}
  pids_limit: 4096
  tmpfs: ["/scratch:size=${REPRO_RUNNER_SCRATCH:-2g},exec,mode=1777"]
  healthcheck:
    <<: *checks
    test: [CMD, repro, runner, --check]

x-models: &models ${REPRO_MODEL_DIR:-models}:/models:ro

x-gpu-builds: &gpu-builds ${REPRO_GPU_DIR:-gpu-builds}:/gpu:ro

x-card: &card
  resources:
    reservations:
      devices:
        - {driver: nvidia, device_ids: ["${REPRO_GPU:-0}"], capabilities: [gpu, compute, utility]}

services:
  redis:
    <<: *service
    build:  # of the image that all services share
      context: .
      args: [BASE, MICROMAMBA]
    command: [python, -m, workers.redis_server]
    environment:
      REDIS_PASSWORD:
      REPRO_REDIS_MB:
    networks: [queue]
    volumes: ["redis:/data"]
    mem_limit: ${REPRO_REDIS_MEMORY:-2g}
    memswap_limit: ${REPRO_REDIS_MEMORY:-2g}
    healthcheck:
      <<: *checks
      test: ["CMD-SHELL", "REDISCLI_AUTH=$$REDIS_PASSWORD redis-cli ping | grep -q PONG"]

  web:
    <<: *service
    command: [gunicorn, --config, "python:workers.web_server", --bind, "0.0.0.0:8000"]
    environment:
      <<: *queue-settings
      GITHUB_WEBHOOK_SECRET:
      REPRO_REPOSITORIES:
    ports: ["${REPRO_LISTEN:-127.0.0.1:8000}:8000"]
    networks: [queue, outside]
    mem_limit: 768m
    memswap_limit: 768m
    stop_grace_period: 15s
    depends_on: [redis]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]

  github-worker:
    <<: *service
    command: [python, -m, workers, github]
    env_file: .env
    environment:
      <<: *queue-settings
      GITHUB_PRIVATE_KEY_FILE: ${GITHUB_PRIVATE_KEY_FILE:+/run/github-key.pem}
      REPRO_ALIVE_FILE: /tmp/alive
      REPRO_DATA_DIR: /data
    networks: [queue, outside]
    volumes:
      - files:/data
      - type: bind
        source: ${GITHUB_PRIVATE_KEY_FILE:-/dev/null}
        target: /run/github-key.pem
        read_only: true
        bind: {create_host_path: false}
    mem_limit: 2g
    memswap_limit: 2g
    pids_limit: 256
    stop_grace_period: 40s
    depends_on: [redis]
    healthcheck: *worker-check

  cpu-worker:
    <<: *worker
    volumes: ["socket:/run/repro:ro", "cache:/cache", "files:/data", *models]
    depends_on: [redis, cpu-runner]

  cpu-runner:
    <<: *runner
    volumes: ["socket:/run/repro", "cache:/cache:ro", "files:/data:ro", *models]

  cpu-worker-2:
    <<: *worker
    profiles: [second-pair]
    volumes: ["socket-2:/run/repro:ro", "cache:/cache", "files:/data", *models]
    depends_on: [redis, cpu-runner-2]

  cpu-runner-2:
    <<: *runner
    profiles: [second-pair]
    volumes: ["socket-2:/run/repro", "cache:/cache:ro", "files:/data:ro", *models]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [python, -m, workers, gpu]
    volumes: ["socket-gpu:/run/repro:ro", "cache:/cache", "files:/data", *models, *gpu-builds]
    depends_on: [redis, gpu-runner]
    deploy: *card

  gpu-runner:
    <<: *runner
    profiles: [gpu]
    volumes: ["socket-gpu:/run/repro", "cache:/cache:ro", "files:/data:ro", *models, *gpu-builds]
    deploy: *card

networks:
  queue: {internal: true}
  outside:

volumes:
  redis:
  cache:
  files:
  models:
  gpu-builds:
  socket:
  socket-2:
  socket-gpu:
