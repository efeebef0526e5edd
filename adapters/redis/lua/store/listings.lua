-- Listings. Each gives a line for each record: its field, a tab and its value. The client checks
-- the values, so a record that is known here to be damaged is given with no value.

local operations, records, stocks, now = ...
local PAGE_RECORDS, PAGE_BYTES, MAX_FIELDS_AT_ONCE = 500, 2 ^ 20, 50000

-- Whether it is an ended hold or a request key whose retention has passed.
local function is_old(field, value)
    local kind, due = field:sub(1, 1), nil
    if kind == 'h' then
        local time, state = value:match('^(%d+) (%l+)\t.')
        due = (state == 'completed' or state == 'released' or state == 'expired') and time
    elseif kind == 'k' then
        due = value:match('^(%d+) %x+ ')
    end
    return due and tonumber(due) <= now
end

local function add_line(lines, field, value)
    if stocks.blocked[field] then
        lines[#lines + 1] = field .. '\t'
    elseif value and value ~= '' and field:find('^[cshk]') and not is_old(field, value) then
        lines[#lines + 1] = field .. '\t' .. (value:find('\n', 1, true) and '' or value)
    end
end

function operations.list_one(name, kind)
    local lines = { '' }
    add_line(lines, kind .. name, records.get(kind .. name))
    return '=', table.concat(lines, '\n')
end

-- Its first line is the field to go on after, or empty at the end.
function operations.list_after(name, kind)
    local lines, bytes, fields = { '' }, 0, records.names_after(kind, name, PAGE_RECORDS)
    for at, field in ipairs(fields) do
        add_line(lines, field, records.get(field))
        bytes = bytes + #lines[#lines]
        if at == PAGE_RECORDS or bytes > PAGE_BYTES then
            lines[1] = field
            break
        end
    end
    return '=', table.concat(lines, '\n')
end

-- Every record, in no order. Refused if there are so many that other clients would have to wait.
function operations.list_all()
    local lines = { '' }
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

-- The store's version and its term, one of which differs after any change.
function operations.list_version()
    return '=', (records.get('#version') or 0) .. ' ' .. (records.get('#term') or '')
end
