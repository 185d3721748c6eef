# 300,000 ticks a second, 10M price alerts and 1M job alerts.
shards               = { ticks = 4 }
redis                = { index_node = "cache.m7g.large", index_shards = 1, queue_node = "cache.t4g.medium" }
database             = { instance = "db.m7g.xlarge", storage_gb = 200 }
max_tasks            = { recorder = 4, sender = 8 }
api_requests_per_sec = 1000
