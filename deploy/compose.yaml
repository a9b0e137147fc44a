# Three nodes on one PostgreSQL, on ports 8484 to 8486 of this machine. See docs/operations.md.
name: toolbooth

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: toolbooth
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: [database:/var/lib/postgresql/data]
    networks: [store]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, toolbooth]
      interval: 2s
      retries: 30

  gate:
    build: ..
    restart: unless-stopped
    deploy: { replicas: 3 }
    depends_on:
      database: { condition: service_healthy }
    environment:
      # Without TLS only because the network `store` does not leave this machine.
      TOOLBOOTH_STORE: postgres://toolbooth@database/toolbooth?sslmode=disable
      PGPASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      # The first node makes the key, and the others find it here.
      - keys:/var/lib/toolbooth
      # A folder, so that a policy which an editor replaces is reloaded.
      - ${POLICY_FOLDER:?name the folder that holds toolbooth.yaml}:/etc/toolbooth:ro
    ports: ["127.0.0.1:8484-8486:8484"]
    networks: [default, store]
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 40s
    healthcheck:
      test: [CMD, toolbooth, store, status]
      interval: 10s

networks:
  store: { internal: true }

volumes:
  database:
  keys:
