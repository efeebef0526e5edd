-- The members of the index that find the due holds of one stock, and add up their units.
--
-- The units that an open hold has of a stock are split into decimal parts: 103 is 100 and 3. Each
-- part is a member, `uSTOCK\tPART\tDUEhKEY`. Redis counts a range without visiting it, so the units
-- of a million due holds take one count for each of at most 144 different parts.

local step = ...
local records, now, INDEX = step.records, step.now, KEYS[2]
local HOLDS_A_STEP, EXPIRES, ZERO = 1000, string.byte('e0', 1, 2)
local stock_index = {}

-- Calls `visit` with each member that a record has, and with `argument`.
local function each_member(deadline, value, visit, argument)
    if not deadline or deadline:byte() ~= EXPIRES then
        return
    end
    local tail = deadline:sub(2)
    for units, completed, name in value:gmatch('\t(%d+) (%d+) (%C+)') do
        local held = completed == '0' and units or records.WHOLE:format(units - completed)
        for at = 1, #held do
            local part = #held == 1 and held or held:sub(at, at) .. string.rep('0', #held - at)
            if part:byte() ~= ZERO then
                visit('u' .. name .. '\t' .. part .. '\t' .. tail, argument)
            end
        end
    end
end

local function include(member, set)
    set[member] = true
end

-- For a record that is about to be written.
function stock_index.reindex(old_deadline, old, new_deadline, new)
    each_member(new_deadline, new, records.index, true)
    if old_deadline ~= new_deadline or not old_deadline then
        return each_member(old_deadline, old, records.index, false)
    end
    local kept = {}
    each_member(new_deadline, new, include, kept)
    each_member(old_deadline, old, function(member)
        return kept[member] or records.index(member, false)
    end)
end

-- Whether the stored record of `field` still has this member, or this deadline.
function stock_index.is_current(member, field)
    local value, members = records.stored[field], {}
    local deadline = records.deadline(field, value)
    if member:byte() == EXPIRES then
        return member == deadline
    end
    each_member(deadline, value, include, members)
    return members[member]
end

-- Iterates over the stock's parts that have due members after `after`: the beginning that those
-- share, and the first of them.
function stock_index.due_parts(name, after)
    local from, upto = '(' .. (after or 'u' .. name .. '\t'), '(u' .. name .. '\n'
    return function()
        while true do
            local first = redis.call('ZRANGEBYLEX', INDEX, from, upto, 'LIMIT', 0, 1)[1]
            if not first then
                return nil
            end
            local part, due = first:match('^([^\t]*\t%d+)\t(%d+)h')
            from = '(' .. (part and part .. '\n' or first)
            if part and due + 0 <= now then
                return part .. '\t', first
            end
        end
    end
end

-- An upgrade adds the members of older holds in steps, and `#unindexed` says how far it is.
function stock_index.is_whole()
    return step.status.is_upgraded() and not records.get('#unindexed')
end

-- Takes one of those steps.
function stock_index.extend()
    local after, bytes = records.get('#unindexed'), 0
    if not after then
        return
    end
    local deadlines = redis.call('ZRANGEBYLEX', INDEX, '(' .. after, '(f', 'LIMIT', 0, HOLDS_A_STEP)
    for at, deadline in ipairs(deadlines) do
        local field = deadline:sub(18)
        bytes = bytes + #(records.get(field) or '')
        if stock_index.is_current(deadline, field) then
            each_member(deadline, records.stored[field], records.index, true)
        end
        if at == HOLDS_A_STEP or bytes > 64 * HOLDS_A_STEP then
            return records.put('#unindexed', deadline)
        end
    end
    records.put('#unindexed', nil)
end

return stock_index
