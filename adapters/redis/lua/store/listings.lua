-- Listings. Each gives a line for each record: its field, a tab and its value. The client checks
-- the values, so a record that is known here to be damaged is given with no value.

local step = ...
local operations, records, stocks, now = step.operations, step.records, step.stocks, step.now
local PAGE_RECORDS, PAGE_BYTES, MAX_FIELDS_AT_ONCE = 500, 2 ^ 20, 50000

-- Whether it is an ended hold or a request key whose retention has passed.
local function is_old(field, value)
    local kind, due = field:sub(1, 1), nil
    if kind == 'h' then
        local time, state = value:match('^(%d+) (%l+)[ \t].')
        due = (state == 'completed' or state == 'released' or state == 'expired') and time
    elseif kind == 'k' then
        due = value:match('^(%d+) %x+ ')
    end
    return due and tonumber(due) <= now
end

local function add_line(lines, field, value)
    if stocks.blocked[field] then
        lines[#lines + 1] = field .. '\t'
    elseif value and value ~= '' and field:find('^[cshkv]') and not is_old(field, value) then
        lines[#lines + 1] = field .. '\t' .. (value:find('\n', 1, true) and '' or value)
    end
end

-- Adds a record as it is once every due hold has expired. Returns false if that cannot be told.
local function add_current(lines, field)
    local value = records.get(field)
    if step.is_behind and value and field:find('^h') then
        step.expiry.expire(field:sub(2))
        value = records.get(field)
    elseif step.is_behind and value and field:find('^s') and stocks.parse(value) then
        value = value:find(' 0$') and value or step.expiry.figures(field:sub(2))
        if not value and not stocks.blocked[field] then
            return false
        end
    end
    add_line(lines, field, value)
    return true
end

-- The journal's span, with what this call has added, or nothing if it is off.
local function journal_span()
    if step.journal_is_on then
        step.journal.flush()
    end
    return step.journal_is_on and records.get('#journal') or ''
end

function operations.list_one(name, kind)
    local lines = { '' }
    if not add_current(lines, kind .. name) then
        return '~', ''
    end
    return '=', table.concat(lines, '\n')
end

-- Its first line is the field to go on after, or empty at the end.
function operations.list_after(name, kind)
    local lines, bytes, from, upto = { '' }, 0, '(' .. kind .. name, string.char(kind:byte() + 1)
    local fields = redis.call('ZRANGEBYLEX', KEYS[2], from, '(' .. upto, 'LIMIT', 0, PAGE_RECORDS)
    for at, field in ipairs(fields) do
        if not add_current(lines, field) then
            return '~', ''
        end
        bytes = bytes + #lines[#lines]
        if at == PAGE_RECORDS or bytes > PAGE_BYTES then
            lines[1] = field
            break
        end
    end
    return '=', table.concat(lines, '\n')
end

-- The journal's span, and then every record, in no order. Refused if there are so many that other
-- clients would have to wait.
function operations.list_all()
    if step.is_behind then
        return '~', ''
    end
    local lines = { journal_span() }
    -- A blocked stock may be missing from the hash.
    for field in pairs(stocks.blocked) do
        add_line(lines, field)
    end
    if redis.call('HLEN', KEYS[1]) > MAX_FIELDS_AT_ONCE then
        return '!', table.concat(lines, '\n')
    end
    local fields = redis.call('HGETALL', KEYS[1])
    for at = 1, #fields, 2 do
        local field = fields[at]
        add_line(lines, field, field:find('^[hs]') and records.get(field) or fields[at + 1])
    end
    return '=', table.concat(lines, '\n')
end

-- The store's version and its term, one of which differs after any change, and the journal's span.
function operations.list_version()
    local version = (records.get('#version') or 0) .. ' ' .. (records.get('#term') or '')
    return '=', version .. '\n' .. journal_span()
end

-- Whether holds are still due, after those that this call has expired.
function operations.list_backlog()
    return '=', step.is_behind and 'more' or ''
end

return true
