-- Gives the function that expires the holds that are due, a bounded number in each call.
--
-- A hold cannot expire while it or one of its stocks is damaged, and so stays in the index. The
-- client brings a cursor to each further call, which lets the sweep get past any number of those.
-- The cursor's lines are the last index member that was seen, then each stock that is blocked.

local records, stocks, holds, now = ...
local ITEMS_A_SWEEP = 1000

local function expire(member, field)
    local is_sound, failure = pcall(holds.current, field:sub(2))
    if is_sound then
        return records.remove_if_stale(member)
    end
    local damaged = records.damaged_field(failure)
    if damaged:find('^s') then
        stocks.blocked[damaged] = true
    end
end

-- Returns the next cursor, or nothing once it has seen every hold that is due.
return function(cursor)
    local after
    if cursor ~= '' then
        after = cursor:match('^[^\n]*')
        for field in cursor:gmatch('\n([^\n]+)') do
            stocks.blocked[field] = true
        end
    end
    local items = 0
    for _, member in ipairs(records.due('e', now, ITEMS_A_SWEEP, after)) do
        local field = member:sub(18)
        local _, tabs = (records.get(field) or ''):gsub('\t', '')
        expire(member, field)
        items = items + math.max(tabs - 1, 1)
        if items >= ITEMS_A_SWEEP then
            local lines = { member }
            for blocked in pairs(stocks.blocked) do
                lines[#lines + 1] = blocked
            end
            return table.concat(lines, '\n')
        end
    end
end
