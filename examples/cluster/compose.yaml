# Three Kerux nodes on one PostgreSQL. docs/cluster.md says how to run it.
name: kerux

x-node: &node
  build: ../..
  image: kerux
  command: [gateway, run, --all]
  restart: unless-stopped
  stop_grace_period: 15s
  environment:
    KERUX_DATABASE_URL: postgres://kerux:${POSTGRES_PASSWORD:?Set it to a password of letters and digits}@postgres/kerux
  # Settings, skills and memories. Across machines, this is a network file system.
  volumes: [home:/data]
  depends_on:
    postgres: { condition: service_healthy }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: kerux
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to a password of letters and digits}
    volumes: [ledger:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the image first runs a temporary server on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kerux]
      interval: 2s
      retries: 30

  a: { <<: *node, hostname: a, ports: ["127.0.0.1:8644:8644"] }
  b: { <<: *node, hostname: b, ports: ["127.0.0.1:8645:8644"] }
  c: { <<: *node, hostname: c, ports: ["127.0.0.1:8646:8644"] }

volumes:
  home:
  ledger:
