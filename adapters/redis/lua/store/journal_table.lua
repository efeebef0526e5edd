-- The journal's entries, which are members of the index: `jPOSITION TAG LINE`, and for each name in
-- the line `nNAME\tPOSITION`. So a journal is lost, copied and moved only together with its store.
--
-- `#journal` has the cursor before the first entry and that of the last. Entries up to the first
-- of those count as gone, and leave the index a few at a time.

local step = ...
local records, INDEX, PADDED = step.records, KEYS[2], step.records.PADDED
local SPAN = '^(%d+)%-(%x%x%x%x%x%x%x%x) (%d+)%-(%x%x%x%x%x%x%x%x)$'
-- Before its line, an entry has this many bytes.
local entries = { HEAD = 27 }

function entries.fresh_tag()
    return redis.sha1hex(table.concat(step.seed, ' ') .. (records.get('#term') or '')):sub(1, 8)
end

function entries.span()
    local start, start_tag, last, last_tag = records.parse('#journal', SPAN)
    if not start and step.journal_is_on then
        records.fail('#journal')
    elseif not start then
        local tag = entries.fresh_tag()
        start, start_tag, last, last_tag = 0, tag, 0, tag
    end
    return { start = start + 0, start_tag = start_tag, last = last + 0, last_tag = last_tag }
end

function entries.put_span(span)
    local text = string.format('%.0f-%s %.0f-%s', span.start, span.start_tag, span.last,
        span.last_tag)
    records.put('#journal', text)
end

function entries.empty_span(position, tag)
    return { start = position, start_tag = tag, last = position, last_tag = tag }
end

-- Up to `limit` members that are `kind` and a position from `first` to `last`.
function entries.range(kind, first, last, limit, is_backwards)
    local from, upto = '[' .. kind .. PADDED:format(first), '(' .. kind .. PADDED:format(last + 1)
    if is_backwards then
        return redis.call('ZREVRANGEBYLEX', INDEX, upto, from, 'LIMIT', 0, limit)
    end
    return redis.call('ZRANGEBYLEX', INDEX, from, upto, 'LIMIT', 0, limit)
end

-- Calls `change` with the entry and each member that goes with it. Returns how many there are.
local function each_member(entry, change, is_wanted)
    local tail, count = '\t' .. entry:sub(2, 17), 2
    local name, kind, more = entry:match('^[^\t]*\t([^\t]*)\t[^\t]*\t[^\t]*\t[^\t]*\t(.)()')
    change(entry, is_wanted)
    change('n' .. (name or '') .. tail, is_wanted)
    if kind == 'h' then
        for stock in entry:sub(more):gmatch('\t%d+ %d+ %S+ %d+ %d+ %d+ %d+ ([^\t]+)') do
            change('n' .. stock .. tail, is_wanted)
            count = count + 1
        end
    end
    return count
end

local function remove_at_once(member)
    redis.call('ZREM', INDEX, member)
end

-- `lines` have the same tag. Returns how many members they take.
function entries.append(span, tag, lines)
    -- A call that failed before its commit point may have left entries at these positions.
    if not span.is_clear then
        for _, entry in ipairs(entries.range('j', span.last + 1, 2 ^ 53, -1)) do
            each_member(entry, remove_at_once)
        end
    end
    local members, infix = 0, ' ' .. tag .. ' '
    for at, line in ipairs(lines) do
        local entry = 'j' .. PADDED:format(span.last + at) .. infix .. line
        members = members + each_member(entry, records.index, true)
    end
    span.last, span.last_tag, span.is_clear = span.last + #lines, tag, true
    return members
end

-- Drops the oldest entries, up to `last`, while they are gone already or at least `age` old. Stops
-- after about `most` members, and then returns true.
function entries.trim(span, last, age, most)
    local first, limit = 0, 1
    while most > 0 do
        local page = entries.range('j', first, last, limit)
        for _, entry in ipairs(page) do
            local position, tag, time = entry:match('^j(%d+) (%x+) (%d*)')
            position = tonumber(position) or records.fail('#journal')
            if position > span.start then
                if math.max(step.now - (tonumber(time) or 0), 0) < age then
                    return false
                end
                span.start, span.start_tag = position, tag
            end
            first, most = position + 1, most - each_member(entry, records.index, false)
            if most <= 0 then
                return true
            end
        end
        if #page < limit then
            return false
        end
        limit = math.min(4 * limit, 256)
    end
end

return entries
