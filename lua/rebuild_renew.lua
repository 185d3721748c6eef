-- Renews the rebuild lease.
--
-- Keys:  lease
-- Args:  holder, lease in ms
-- Reply: ok | busy
-- Twice: harmless.
--@include call lease

return { renew_lease(take(2)) and 'ok' or 'busy' }
