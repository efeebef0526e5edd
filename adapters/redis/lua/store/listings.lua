-- Listings. Each gives a line for each record: its field, a tab and its value.

local operations, records, now = ...
local PAGE_RECORDS, PAGE_BYTES, MOST_AT_ONCE = 500, 2 ^ 20, 50000

local function add_line(lines, field, value)
    local due = value and field:find('^[hk]') and not value:find('^%d+ open\t')
        and tonumber(value:match('^%d+'))
    if value and value ~= '' and field:find('^[cshk]') and not (due and due <= now) then
        lines[#lines + 1] = field .. '\t' .. value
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

-- Everything, in no order, unless that would hold Redis up.
function operations.list_all()
    if redis.call('HLEN', KEYS[1]) > MOST_AT_ONCE then
        return '!', ''
    end
    local lines, fields = { '' }, redis.call('HGETALL', KEYS[1])
    for at = 1, #fields, 2 do
        local field = fields[at]
        add_line(lines, field, field:find('^[hs]') and records.get(field) or fields[at + 1])
    end
    return '=', table.concat(lines, '\n')
end
