# Dynamic configuration, which traefik.yaml loads.
http:
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [unforged, crawlgate]
      service: site
    # Traefik reads any 2xx from the gate as "let it in", so robots.txt is fetched from it directly.
    robots:
      rule: Path(`/robots.txt`)
      middlewares: [unforged]
      service: crawlgate
  middlewares:
    # An edge passes these on from any client, who could then choose what the gate judges.
    unforged:
      headers:
        customRequestHeaders:
          X-Forwarded-Uri: ""
          X-Forwarded-Method: ""
          X-Forwarded-Host: ""
    crawlgate:
      forwardAuth:
        address: http://127.0.0.1:9090/auth
        trustForwardHeader: true
        authResponseHeaders: [Crawlgate-Class, Crawlgate-Crawler, Crawlgate-Identity, Crawlgate-Posing]
  services:
    site:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:3000" }]
    crawlgate:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:9090" }]
