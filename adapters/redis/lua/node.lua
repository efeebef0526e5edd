-- What the store and the pool ask of the node that they run on.

local node = {}

-- In Unix milliseconds, and as TIME gave it.
function node.now()
    local time = redis.call('TIME')
    return tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000), time
end

-- The replication id, which changes with a restart or a failover, unless INFO is denied. On a
-- replica, nothing and the reply to refuse with.
function node.history()
    local info = redis.pcall('INFO', 'replication')
    if type(info) ~= 'string' then
        return nil
    elseif info:find('role:slave', 1, true) then
        return nil, redis.error_reply('READONLY this node is a replica')
    end
    return info:match('master_replid:(%x+)')
end

return node
