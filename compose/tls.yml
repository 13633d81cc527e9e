# For the main host: also serve Redis over TLS, to workers on other machines. Run scripts/make-tls first.
services:
  redis:
    environment:
      REPRO_REDIS_TLS_DIR: /run/tls
    ports: ["${REPRO_REDIS_LISTEN:-6380}:6380"]
    networks: [queue, tls]
    volumes:
      - {type: bind, source: ./tls/server, target: /run/tls, read_only: true, bind: {create_host_path: false}}

networks:
  tls:
