-- The store's format and its status, whose text is that of `StoreStatus`. A suspended store adds
-- 1000 to its format, so that older releases refuse it.

local records = ...
local status = { NEWEST = 2, OFFSET = 1000, resumed = '0', text = '' }

function status.has(word)
    return ('\t' .. status.text .. '\t'):find('\t' .. word .. '[ \t]') ~= nil
end

local function learn(text)
    status.text = text
    status.resumed = ('\t' .. text):match('\tresumed (%d+)') or '0'
end

function status.set(text)
    learn(text)
    -- Every item but these two is a reason.
    local reasons = ('\t' .. text):gsub('\tresumed [^\t]*', ''):gsub('\tarrived [^\t]*', '')
    status.is_suspended = #reasons > 1
    records.put('#status', text ~= '' and text)
end

-- Beside an older pool, a new store has the older format too. No call creates one without the pool.
function status.is_upgraded()
    if status.format or not KEYS[3] then
        return status.format ~= 1
    end
    return tonumber(redis.call('HGET', KEYS[3], 'format') or 0) % status.OFFSET ~= 1
end

-- For a store that will be written.
function status.put_format()
    status.format = status.format or status.is_upgraded() and status.NEWEST or 1
    local format = status.format + (status.is_suspended and status.OFFSET or 0)
    if format ~= tonumber(records.get('#format')) then
        records.put('#format', tostring(format))
    end
end

-- Returns false if the store has a format that is not known here.
function status.load(format)
    local number = tonumber(format) or 0
    status.is_suspended = number > status.OFFSET
    status.format = number % status.OFFSET
    if records.get('#status') then
        learn(records.get('#status'))
    end
    return number < 2 * status.OFFSET and (status.format == 1 or status.format == status.NEWEST)
end

return status
