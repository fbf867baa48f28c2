# The gate as a sidecar: only it is published, and the site is reachable through it alone.
#   docker compose up --build
#   curl -A GPTBot/1.2 http://localhost:8080/private/
services:
  gate:
    build: ../..
    ports: ["8080:8080"]
    # Mount the folder, not the file: editors replace files, and the container would keep the old one.
    volumes: ["./gate:/etc/crawlgate:ro", "gate-data:/var/lib/crawlgate"]
    read_only: true
    restart: unless-stopped
    stop_grace_period: 30s # longer than shutdown_time
    depends_on: [site]
  site:
    image: nginx:stable-alpine
    volumes: ["./site:/usr/share/nginx/html:ro"]
volumes:
  gate-data:
