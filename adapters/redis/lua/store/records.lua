-- The store's records, in one hash, and their index, in one sorted set. docs/formats.md has both.
--
-- Redis does not undo a script that fails, so changes gather here and are written at the end.

local DATA, INDEX = KEYS[1], KEYS[2]
local DAMAGED = 'tallymark damaged: the record '
local HOLD, KEY, SESSION = string.byte('hkt', 1, 3)
local stored, changed, order, added, removed = {}, {}, {}, {}, {}
-- '%d' is much the faster, but has only 32 bits in some builds.
local WHOLE = string.format('%d', 2 ^ 32) == '4294967296' and '%d' or '%.0f'
local PADDED = WHOLE == '%d' and '%016d' or '%016.0f'
local records = { WHOLE = WHOLE, PADDED = PADDED, stored = stored }

-- Every call needs these and its session, and one command is much cheaper than nine.
local HEADER = {
    '#format', '#term', '#version', '#status', '#origin', '#acked', '#keep', '#retention', ARGV[3],
}
for at, value in ipairs(redis.call('HMGET', DATA, unpack(HEADER))) do
    stored[HEADER[at]] = value ~= '' and value
end

-- The index member that says when a record expires ('e') or is dropped ('d').
local function deadline(field, value)
    local kind = value and field:byte()
    if kind == SESSION then
        return 'd' .. field:sub(2, 17) .. field
    elseif kind == HOLD or kind == KEY then
        local time, state = value:match('^(%d+) ?(%l*)')
        return time and (kind == HOLD and state == 'open' and 'e' or 'd') .. PADDED:format(time)
            .. field
    end
end
records.deadline = deadline

-- Lua can unpack only so many values at once. The size is even, for commands that take pairs.
local function in_chunks(call, command, key, arguments)
    for first = 1, #arguments, 2000 do
        call(command, key, unpack(arguments, first, math.min(first + 1999, #arguments)))
    end
end

function records.get(field)
    local value = changed[field]
    if value == nil then
        value = stored[field]
    end
    if value == nil then
        value = redis.call('HGET', DATA, field)
        value = value ~= '' and value
        stored[field] = value
    end
    return value or nil
end

-- Stops the request. Each request reads all that it needs before it puts anything, so none is left
-- half done.
function records.fail(field)
    error(DAMAGED .. field, 0)
end

-- The field that `fail` was given, from the error that `pcall` caught. Raises any other again.
function records.damaged_field(failure)
    if type(failure) ~= 'string' or failure:sub(1, #DAMAGED) ~= DAMAGED then
        error(failure, 0)
    end
    return failure:sub(#DAMAGED + 1)
end

local function checked(field, first, ...)
    if not first then
        records.fail(field)
    end
    return first, ...
end

-- Like `match`, but a record that does not fit is damage.
function records.parse(field, pattern)
    local value = records.get(field)
    if value then
        return checked(field, value:match(pattern))
    end
end

function records.put(field, value)
    if changed[field] == nil then
        records.get(field)
        order[#order + 1] = field
    end
    changed[field] = value or false
end

-- Like `put`, for a member of the index that no record implies.
function records.index(member, is_wanted)
    if is_wanted then
        added[#added + 1] = '0'
        added[#added + 1] = member
    else
        removed[#removed + 1] = member
    end
end

function records.have_changed()
    return #order > 0
end

-- Up to `limit` of the index members that follow `after`, and are `kind` and a time that has come.
function records.due(kind, now, limit, after, skipped)
    local upto = '(' .. kind .. PADDED:format(now + 1)
    local from = '(' .. (after or kind)
    return redis.call('ZRANGEBYLEX', INDEX, from, upto, 'LIMIT', skipped or 0, limit)
end

-- Deletes old records at once, not at the end, so that it frees a Redis that is out of memory.
function records.drop_old(now, limit)
    for _, member in ipairs(records.due('d', now, limit)) do
        local field = member:sub(18)
        records.get(field)
        local is_current = deadline(field, stored[field]) == member
        if is_current then
            redis.call('HDEL', DATA, field)
            stored[field] = false
        end
        redis.call('ZREM', INDEX, member, is_current and field or member)
    end
end

-- The HSET is the commit point, so a later command must not fail the call. An extra index member
-- does no harm, and an empty value counts as missing.
function records.write(is_new_store)
    local values, deleted, index, reindex = {}, {}, records.index, records.reindex_hold
    if is_new_store then
        index('#', true)
    end
    for _, field in ipairs(order) do
        local old, new = stored[field], changed[field]
        local old_deadline, new_deadline = deadline(field, old), deadline(field, new)
        values[#values + 1] = field
        values[#values + 1] = new or ''
        if not new then
            deleted[#deleted + 1] = field
            index(field, false)
        elseif not old and field:find('^[cshkv]') then
            index(field, true)
        end
        if old_deadline ~= new_deadline then
            removed[#removed + 1] = old_deadline
            if new_deadline then
                index(new_deadline, true)
            end
        end
        if reindex and field:byte() == HOLD then
            reindex(old_deadline, old, new_deadline, new)
        end
    end
    in_chunks(redis.call, 'ZADD', INDEX, added)
    in_chunks(redis.call, 'HSET', DATA, values)
    in_chunks(redis.pcall, 'HDEL', DATA, deleted)
    in_chunks(redis.pcall, 'ZREM', INDEX, removed)
end

return records
