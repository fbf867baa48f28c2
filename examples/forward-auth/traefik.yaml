# Dynamic configuration:
#   traefik --entrypoints.web.address=:8000 --providers.file.filename=traefik.yaml
http:
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [crawlgate]
      service: site
    # Traefik reads any 2xx from the gate as "let it in", so robots.txt is fetched from it directly.
    robots:
      rule: Path(`/robots.txt`)
      service: crawlgate
  middlewares:
    crawlgate:
      forwardAuth:
        address: http://127.0.0.1:9090/auth
        trustForwardHeader: false
        authResponseHeaders: [Crawlgate-Class, Crawlgate-Crawler, Crawlgate-Identity]
  services:
    site:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:3000" }]
    crawlgate:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:9090" }]
