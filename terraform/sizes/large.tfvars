# 3M ticks a second, 100M price alerts and 5M job alerts.
shards               = { ticks = 32, jobs = 2 }
redis                = { index_node = "cache.r7g.large", index_shards = 4, queue_node = "cache.m7g.large" }
database             = { instance = "db.r7g.4xlarge", storage_gb = 1000 }
max_tasks            = { recorder = 16, sender = 32 }
api_requests_per_sec = 10000
