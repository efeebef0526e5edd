-- Expires due holds, a bounded number at a time, and tells what a stock has once all have expired.
--
-- A hold cannot expire while it or one of its stocks is damaged, and so stays in the index.

local step = ...
local records, stocks, holds, stock_index = step.records, step.stocks, step.holds, step.stock_index
local now, expiry = step.now, {}

local function field_of(member)
    return member:match('^e%d+(.*)$') or member:match('^u.-\t%d+\t%d+(.*)$') or ''
end

function expiry.items_of(member)
    local _, tabs = (records.get(field_of(member)) or ''):gsub('\t', '')
    return math.max(tabs - 1, 1)
end

-- Expires a hold if it is due. Returns false if it is stuck.
function expiry.expire(key)
    local is_sound, failure = pcall(holds.current, key)
    local damaged = not is_sound and records.damaged_field(failure)
    if damaged and damaged:find('^s') then
        stocks.blocked[damaged] = true
    end
    return is_sound
end

-- The same for a member of the index. The second value is true if no hold had that member.
function expiry.expire_member(member)
    local field = field_of(member)
    if not expiry.expire(field:sub(2)) then
        return false
    elseif stock_index.is_current(member, field) then
        return true
    end
    redis.call('ZREM', KEYS[2], member)
    return true, true
end

-- Up to `limit` due members of the stock that follow `after`.
function expiry.due_of(name, limit, after)
    local members = {}
    for part, first in stock_index.due_parts(name, after) do
        members[#members + 1] = first
        for _, member in ipairs(records.due(part, now, limit - #members, first)) do
            members[#members + 1] = member
        end
        if #members >= limit then
            break
        end
    end
    return members
end

-- A stock's figures once its due holds have expired, or nothing if the index cannot tell. It starts
-- from the stored record, since the index knows nothing yet of this call's changes.
function expiry.figures(name)
    local stock = records.get('s' .. name) and stocks.parse(records.stored['s' .. name] or '')
    if not stock or not stock_index.is_whole() then
        return nil
    end
    local units, upto = 0, records.PADDED:format(now + 1)
    for part, first in stock_index.due_parts(name) do
        -- A hold that was deleted by hand has left members, which are the oldest by now.
        local _, was_stale = expiry.expire_member(first)
        local count = redis.pcall('ZLEXCOUNT', KEYS[2], '[' .. first, '(' .. part .. upto)
        if was_stale or type(count) ~= 'number' then
            return nil
        end
        units = units + count * part:match('(%d+)\t$')
    end
    if units <= stock.held and not stocks.blocked['s' .. name] then
        stock.available = stock.available + units
        stock.reserved, stock.held = stock.reserved - units, stock.held - units
        return stocks.to_text(stock)
    end
end

return expiry
