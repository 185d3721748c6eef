-- A Redis that was restarted or failed over may hold an older copy that looks whole. So marks and
-- leases count only in the server process that made them. The embedded Redis has no INFO, and no
-- copies.
local about_server = redis.pcall('INFO', 'server')
local server = type(about_server) == 'string' and string.match(about_server, 'run_id:(%x+)') or ''
