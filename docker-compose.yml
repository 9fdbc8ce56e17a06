# docs/deployment.md explains this file.
name: weightd

x-database: &database
  WEIGHTD_DATABASE_URL: postgresql://weightd@postgres:5432/weightd
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env, as .env.example shows}

x-weightd: &weightd
  build: .
  env_file: [{ path: .env, required: false }]
  depends_on:
    postgres: { condition: service_healthy }
  restart: unless-stopped
  init: true
  # Longer than weightd gives its requests to finish.
  stop_grace_period: 40s
  read_only: true
  tmpfs: [/tmp]
  volumes: ["encoders:/data"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &rotated { driver: local }

services:
  proxy:
    image: caddy:2-alpine
    ports: ["127.0.0.1:${PORT:-8000}:8000"]
    volumes: ["./docker/Caddyfile:/etc/caddy/Caddyfile:ro"]
    depends_on:
      web: { condition: service_healthy }
    restart: unless-stopped
    logging: *rotated

  web:
    <<: *weightd
    command: [weightd, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *database
      WEIGHTD_TRAINERS: "0"
    scale: 2

  worker:
    <<: *weightd
    command: [weightd, worker]
    environment: *database
    # The image's check asks the web server, and a disabled one fails `up --wait` in Compose 2.
    healthcheck:
      test: [CMD, python, -c, "import os, psycopg; psycopg.connect(os.environ['WEIGHTD_DATABASE_URL']).close()"]

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: weightd
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the image's first-time setup answers on the socket before it is done.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, weightd]
      interval: 2s
      start_period: 60s
    restart: unless-stopped
    logging: *rotated

volumes:
  database:
  encoders:
