# Static configuration. Run `traefik` in this folder.
entryPoints:
  web:
    address: ":8000"
    forwardedHeaders:
      # Add your load balancer or CDN, here and in crawlgate.toml.
      # Traefik drops X-Forwarded-For from any other peer.
      trustedIPs: [127.0.0.1]
providers:
  file:
    filename: traefik-dynamic.yaml
global:
  checkNewVersion: false
  sendAnonymousUsage: false
