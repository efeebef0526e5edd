-- Runs on the connection that is about to read all of the hash KEYS[1]. Returns the time, and how
-- many bytes the node lacks to keep that reply without evicting a key that has no expiry.

local node = ...

local _, refusal = node.replication_id()
if refusal then
    return refusal
end

local info, lacking = redis.pcall('INFO', 'memory'), 0
if type(info) == 'string' and info:find('\nmaxmemory_policy:allkeys', 1, true) then
    local limit = tonumber(info:match('\nmaxmemory:(%d+)') or 0)
    local used = tonumber(info:match('\nused_memory:(%d+)') or 0)
    -- The reply is no larger than the hash.
    local size = redis.pcall('MEMORY', 'USAGE', KEYS[1], 'SAMPLES', 1000)
    size = type(size) == 'number' and size or used
    lacking = limit > 0 and math.max(used + size - limit, 0) or 0
end
return { string.format('%.0f', (node.now())), string.format('%.0f', lacking) }
