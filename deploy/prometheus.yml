# The key file holds a key of scope `read`. List every `weightd serve` itself, not a load balancer.
scrape_configs:
  - job_name: weightd
    scrape_interval: 15s
    authorization:
      credentials_file: weightd.key
    static_configs:
      - targets: ["localhost:8000"]
