-- The pool's hash as plain fields, for the rules that run in Rust: settings and permanent ids.
--
--   read                              ->  the time, then each field and its value
--   commit NONCE (FIELD OLD NEW)...   ->  1, or 0 if a field is no longer OLD; '' is no value
--   store_format                      ->  the format of the store, whose hash is the key instead

local node = ...
local POOL, action, is_new_connection, nonce = KEYS[1], ARGV[1], ARGV[2] == '1', ARGV[3]

local replication_id, refusal
-- A proxy can lead an open connection to a replica, whose lag is no loss.
if is_new_connection or action == 'read' or redis.call('HEXISTS', POOL, 'format') == 0 then
    replication_id, refusal = node.replication_id()
    if refusal then
        return refusal
    end
end

if action == 'read' then
    return { string.format('%.0f', (node.now())), redis.call('HGETALL', POOL) }
elseif action == 'store_format' then
    return redis.call('HGET', KEYS[1], '#format')
end

-- A commit whose reply was lost finds its own nonce.
if redis.call('HGET', POOL, 'commit') ~= nonce then
    for at = 4, #ARGV, 3 do
        if (redis.call('HGET', POOL, ARGV[at]) or '') ~= ARGV[at + 1] then
            return 0
        end
    end
    -- Written first: Redis checks its memory limit only until a script's first write.
    redis.call('HSET', POOL, 'commit', nonce)
    for at = 4, #ARGV, 3 do
        -- Without this, a new pool would seem to have come through a failover.
        local creates = ARGV[at] == 'format' and ARGV[at + 1] == '' and ARGV[at + 2] ~= ''
        if creates and replication_id then
            redis.call('HSET', POOL, 'history', replication_id)
        end
        if ARGV[at + 2] == '' then
            redis.call('HDEL', POOL, ARGV[at])
        else
            redis.call('HSET', POOL, ARGV[at], ARGV[at + 2])
        end
    end
end
-- WAIT covers only this connection's writes, so a repeat has to make one.
redis.call('HSET', POOL, 'commit', nonce)
return 1
