# For a GPU host that joins a main host over TLS: only the GPU worker and its runner. It holds no GitHub secret.
services:
  redis: !reset null
  web: !reset null
  github-worker: !reset null
  cpu-worker: !reset null
  cpu-runner: !reset null
  cpu-worker-2: !reset null
  cpu-runner-2: !reset null

  gpu-worker:
    profiles: !reset []
    depends_on: !override [gpu-runner]
    environment:
      REDIS_URL: rediss://:${REDIS_PASSWORD}@${REPRO_REDIS_ADDRESS:?set it in .env to the main host's HOST:6380}/0
      REPRO_REDIS_TLS_DIR: /run/tls
    volumes:
      - {type: bind, source: ./tls/worker, target: /run/tls, read_only: true, bind: {create_host_path: false}}

  gpu-runner:
    profiles: !reset []
    build:
      context: .
      args: [BASE, MICROMAMBA]
