-- What the store and the pool ask of the node that they run on.

local node = {}

-- Returns the time in Unix milliseconds, and the reply of TIME.
function node.now()
    local time = redis.call('TIME')
    return tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000), time
end

-- The replication id changes with a restart or a failover. Returns nil if INFO is denied. On a
-- replica, returns nil and an error reply. The third value is the number of connected replicas.
function node.replication_id()
    local info = redis.pcall('INFO', 'replication')
    if type(info) ~= 'string' then
        return nil
    elseif info:find('role:slave', 1, true) then
        return nil, redis.error_reply('READONLY this node is a replica')
    end
    return info:match('master_replid:(%x+)'), nil, tonumber(info:match('connected_slaves:(%d+)'))
end

return node
