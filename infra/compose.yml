# Tocsin on servers, on one machine. Its settings are in infra/.env: see docs/deployment.md.

name: tocsin

x-tocsin: &tocsin
  build: { context: .., dockerfile: infra/Dockerfile }
  env_file: [.env]
  environment:
    TOCSIN_DATABASE_URL: postgresql://tocsin:${POSTGRES_PASSWORD}@postgres/tocsin
    TOCSIN_REDIS_URL: redis://redis:6379
    TOCSIN_SECRET_KEY: ${TOCSIN_SECRET_KEY:?Put one in infra/.env}
  volumes: [data:/data]
  restart: unless-stopped
  stop_grace_period: 45s # a worker drains within 30 s
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  api:
    <<: *tocsin
    command: gunicorn -c api/gunicorn.conf.py --bind 0.0.0.0:8000
    ports: ["127.0.0.1:8000:8000"]

  workers:
    <<: *tocsin
    command: python -m workers

  migrate:
    <<: *tocsin
    command: tocsin migrate
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:15
    command: postgres -c idle_in_transaction_session_timeout=15s
    environment:
      POSTGRES_USER: tocsin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put one in infra/.env}
    volumes: [postgres:/var/lib/postgresql/data]
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on the socket too.
      test: pg_isready --host 127.0.0.1 --username tocsin
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    # It keeps nothing on disk, since SQL can rebuild it all.
    command: [redis-server, --maxmemory-policy, noeviction, --save, ""]
    restart: unless-stopped
    healthcheck:
      test: redis-cli ping
      interval: 2s

volumes:
  data:
  postgres:
