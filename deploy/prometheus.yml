# Each replica has its own counters, so each is scraped, and not their load balancer.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: weightd
    scrape_interval: 15s
    authorization:
      # The file holds a key of scope `read`.
      credentials_file: weightd.key
    # `web` lists the replicas in Compose's network, and `weightd-replicas` does in Kubernetes.
    # For servers of your own, write instead: static_configs: [{ targets: ["localhost:8000"] }]
    dns_sd_configs:
      - { names: [web], type: A, port: 8000 }
