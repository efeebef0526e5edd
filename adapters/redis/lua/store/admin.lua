-- The operations on the store as a whole. They reach the pool too, which is KEYS[3]. Each returns
-- its answer, and perhaps a function that changes the pool once the store has been written.

local status = ...
local POOL, admin = KEYS[3], {}

local function pool_format()
    return tonumber(redis.call('HGET', POOL, 'format') or 0)
end

-- The revision rises, so that a change which was decided on before this cannot be committed.
local function set_pool_format(format)
    if format == 0 then
        return redis.call('HDEL', POOL, 'format')
    end
    redis.call('HSET', POOL, 'format', tostring(format))
    local revision = tonumber(redis.call('HGET', POOL, 'revision'))
    if revision then
        redis.call('HSET', POOL, 'revision', string.format('%.0f', revision + 1))
    end
end

function admin.status_get()
    return '=' .. status.text
end

-- A moved store that has no pool gets the pool format 1000, so that nobody starts one there.
function admin.status_set(old, new)
    if old ~= status.text then
        return '!'
    end
    status.set(new)
    local was = pool_format()
    local format = was % status.OFFSET + (status.has('moved') and status.OFFSET or 0)
    return '+', format ~= was and function()
        set_pool_format(format)
    end
end

function admin.upgrade()
    local was = pool_format()
    local upgrade_pool = was % status.OFFSET == 1 and function()
        set_pool_format(was + 1)
    end
    if not upgrade_pool and (status.format or status.NEWEST) == status.NEWEST then
        return '='
    end
    status.format = status.NEWEST
    return '+', upgrade_pool
end

return admin
