-- The operations on the store as a whole. They reach the pool too, which is KEYS[3]. Each returns
-- its answer, and perhaps a function that changes the pool once the store has been written. An
-- answer that ends in `more` asks for another step.

local step = ...
local records, status = step.records, step.status
local POOL, MEMBERS_A_STEP, admin = KEYS[3], 4000, {}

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

-- The first step changes the formats. It and the others index the older holds by their stocks.
function admin.upgrade()
    local was = pool_format()
    local upgrade_pool = was % status.OFFSET == 1 and function()
        set_pool_format(was + 1)
    end
    local mark = (upgrade_pool or status.format == 1) and '+' or '='
    if status.format == 1 then
        records.put('#unindexed', 'e')
    end
    status.format = mark == '+' and status.NEWEST or status.format
    step.stock_index.extend()
    return mark .. (records.get('#unindexed') and 'more' or ''), upgrade_pool
end

function admin.settings_get()
    return '=' .. (records.get('#retention') or '') .. '\t' .. (records.get('#keep') or '')
end

-- A suspended store takes these, unless it has moved.
local function on_settings(operation)
    return function(first, second)
        if status.has('moved') then
            return '!moved'
        elseif not status.is_upgraded() then
            return '!needs_upgrade'
        end
        return operation(first, second)
    end
end

admin.retention_set = on_settings(function(ms)
    records.put('#retention', ms ~= '' and ms)
    return '+'
end)

-- Takes a step towards removing the entries that count as gone.
local function purge(span)
    -- A script that has begun with a removal may go on writing to a Redis that is out of memory.
    redis.call('ZREM', KEYS[2], 'j')
    step.journal_table.put_span(span)
    return step.journal_table.trim(span, span.start, 0, MEMBERS_A_STEP) and '+more' or '+'
end

admin.journal_purge = on_settings(function()
    return purge(step.journal_table.span())
end)

-- An empty `keep` turns it off.
admin.journal_keep = on_settings(function(keep)
    local entries = step.journal_table
    records.put('#keep', keep ~= '' and keep)
    if keep ~= '' then
        entries.put_span(entries.span())
        return '+'
    end
    -- This is also the repair of a damaged journal.
    local is_sound, span = pcall(entries.span)
    if not is_sound then
        local latest = entries.range('j', 0, 2 ^ 53, 1, true)[1]
        span = { last = latest and tonumber(latest:sub(2, 17)) or 0 }
    end
    -- The position that is skipped stands for the changes that go unrecorded.
    return purge(entries.empty_span(span.last + 1, entries.fresh_tag()))
end)

-- `text` has the tag, a space and the line of each entry that follows the cursor `after`.
admin.journal_restore = on_settings(function(after, text)
    if step.journal_is_on then
        return '!on'
    end
    local entries = step.journal_table
    local span, position, tag = entries.span(), after:match('^(%d+)%-(%x+)$')
    if span.last ~= position + 0 or span.last_tag ~= tag then
        -- The old entries must leave first, as the new ones may have their positions.
        if entries.range('j', 0, span.last, 1)[1] then
            purge(entries.empty_span(span.last, span.last_tag))
            return '+more'
        end
        span = entries.empty_span(position + 0, tag)
    end
    for its_tag, line in text:gmatch('(%x+) ([^\n]*)\n') do
        entries.append(span, its_tag, { line })
    end
    entries.put_span(span)
    return '+'
end)

return admin
