-- Fetches what the client needs to make a page of the journal, all of one moment.

local step = ...
local operations, records, entries = step.operations, step.records, step.journal_table
local QUERY = '^(%S+) (%S+) (%d+) (%d+) (%l+)$'
local FETCHED_AT_ONCE = 250

local function entry_at(position)
    local entry = entries.range('j', position, position, 1)[1]
    return entry or records.fail('j' .. records.PADDED:format(position))
end

-- The entries from `first` to `last`, in the order of reading. Positions have no gaps.
local function fetch(name, first, last, limit, is_backwards)
    if name ~= '' then
        local found = entries.range('n' .. name .. '\t', first, last, limit, is_backwards)
        for at, member in ipairs(found) do
            found[at] = entry_at(member:sub(-16) + 0)
        end
        return found
    end
    local count = math.min(limit, last - first + 1)
    local low = is_backwards and last - count + 1 or first
    local found = entries.range('j', low, low + count - 1, count + 1, is_backwards)
    if #found ~= count then
        for position = low, low + count - 1 do
            entry_at(position)
        end
        records.fail('#journal')
    end
    return found
end

-- `query` is `AFTER BEFORE LIMIT BYTES DIRECTION`, with positions or '-'. The answer's lines are
-- the setting, the span, and then entries: those of the page, and those that check its bounds.
function operations.journal_read(name, query)
    if not step.status.is_upgraded() then
        return '!', 'needs_upgrade'
    elseif not step.journal_is_on then
        return '!', 'journal_off'
    end
    local after, before, limit, bytes, direction = query:match(QUERY)
    local count, age = records.parse('#keep', '^(%d+) (%d+) %S+$')
    local span, lines = entries.span(), { records.get('#keep'), records.get('#journal') }
    -- A count is exact, although entries are dropped a few at a time.
    local start = age == '0' and math.max(span.start, span.last - count) or span.start
    after, before = tonumber(after) or start, tonumber(before) or span.last + 1
    for _, position in ipairs({ start, after, before }) do
        if position > span.start and position <= span.last then
            lines[#lines + 1] = entry_at(position)
        end
    end
    local first, last = math.max(after, start) + 1, math.min(before - 1, span.last)
    local is_backwards = direction == 'backwards'
    limit, bytes = limit + 0, bytes + 0
    while first <= last and limit > 0 and bytes > 0 do
        local found = fetch(name, first, last, math.min(limit, FETCHED_AT_ONCE), is_backwards)
        if #found == 0 then
            break
        end
        local text, reached = table.concat(found, '\n'), found[#found]:sub(2, 17)
        lines[#lines + 1], limit = text, limit - #found
        bytes = bytes - (#text + 1 - #found * (entries.HEAD + 1))
        first, last = is_backwards and first or reached + 1, is_backwards and reached - 1 or last
    end
    return '=', table.concat(lines, '\n')
end

return true
