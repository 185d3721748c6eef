# To try Tocsin: thousands of ticks a second, and up to a million alerts.
trial                = true
shards               = { ticks = 1 }
redis                = { index_node = "cache.t4g.small", index_shards = 1, queue_node = "cache.t4g.micro" }
database             = { instance = "db.t4g.small", storage_gb = 20 }
max_tasks            = { recorder = 1, sender = 2 }
api_requests_per_sec = 100
