-- Gives the function that expires holds before a call's requests are answered.
--
-- If few are due, it expires them all. Otherwise it spends one short step on the stocks that the
-- requests need, and postpones the callers whose stocks are still behind. For that the client
-- brings a line for each caller: `pCOUNT` of its requests, `r` if it only reads, and a tab and the
-- name for each stock.
--
-- A step that meets only stuck holds gives a cursor, which the client brings to the next, so that
-- any number of those can be passed. Its lines are the last member that was seen of each range of
-- the index, and the field of each stock that is blocked.

local step = ...
local records, stocks = step.records, step.stocks
local expiry, stock_index = step.expiry, step.stock_index
-- In items of holds. Redis serves nobody else during a step.
local FEW, ITEMS_A_STEP = 500, 100
local callers, last_seen, is_stalled = {}, {}, false

local function read_lines(text)
    for line in text:gmatch('[^\n]+') do
        local count, reads = line:match('^p(%d+)(r?)')
        if count then
            local caller = { count = count + 0, only_reads = reads ~= '' }
            for name in line:gmatch('\t([^\t]+)') do
                caller[#caller + 1] = name
            end
            callers[#callers + 1] = caller
        elseif line:find('^s') then
            stocks.blocked[line] = true
        else
            last_seen[line:match('^u[^\t]*') or 'e'] = line
        end
    end
end

local function cursor()
    local lines = {}
    for _, member in pairs(last_seen) do
        lines[#lines + 1] = member
    end
    for field in pairs(stocks.blocked) do
        lines[#lines + 1] = field
    end
    return table.concat(lines, '\n')
end

-- The members of all the holds that are due, or nothing if they are not few.
local function few_due()
    if records.due('e', step.now, 1, last_seen.e, FEW)[1] then
        return nil
    end
    local members, items = records.due('e', step.now, FEW, last_seen.e), 0
    for _, member in ipairs(members) do
        if items >= FEW then
            return nil
        end
        items = items + expiry.items_of(member)
    end
    return members
end

-- Returns true if `members` have more than `most_items`.
local function expire(range, members, most_items)
    local items, has_progressed = 0, false
    for _, member in ipairs(members) do
        if items >= most_items then
            is_stalled = is_stalled or not has_progressed
            return true
        end
        has_progressed = expiry.expire_member(member) or has_progressed
        items, last_seen[range] = items + expiry.items_of(member), member
        if range ~= 'e' and stocks.blocked['s' .. range:sub(2)] then
            break
        end
    end
    return false
end

local function expire_oldest()
    stock_index.extend()
    return expire('e', records.due('e', step.now, ITEMS_A_STEP + 1, last_seen.e), ITEMS_A_STEP)
end

-- Gives a set of the needed stocks that still have holds due.
local function expire_needed()
    local names, is_behind = {}, {}
    for _, caller in ipairs(callers) do
        for _, name in ipairs(caller) do
            if is_behind[name] == nil then
                names[#names + 1], is_behind[name] = name, true
            end
        end
    end
    if #names > 0 and not stock_index.is_whole() then
        return expire_oldest() and is_behind or {}
    end
    -- The step is shared among the stocks that have any due.
    local behind = {}
    for _, name in ipairs(names) do
        is_behind[name] = not stocks.blocked['s' .. name]
            and stock_index.due_parts(name, last_seen['u' .. name])() ~= nil
        behind[#behind + 1] = is_behind[name] and name or nil
    end
    local share = math.ceil(ITEMS_A_STEP / #behind)
    for at = 1, math.min(#behind, ITEMS_A_STEP) do
        local name, range = behind[at], 'u' .. behind[at]
        is_behind[name] = expire(range, expiry.due_of(name, share + 1, last_seen[range]), share)
    end
    return is_behind
end

-- The answers of those that need a stock which is behind, by their place in ARGV.
local function answers_instead(is_behind)
    local instead, figures, at, requests = {}, {}, 7, step.requests
    for _, caller in ipairs(callers) do
        local waits = false
        for _, name in ipairs(caller) do
            if is_behind[name] and caller.only_reads and figures[name] == nil then
                figures[name] = expiry.figures(name) or false
            end
            waits = waits or is_behind[name] and not (caller.only_reads and figures[name])
        end
        for _ = 1, caller.count do
            local op, name = requests.subject(at)
            local read = caller.only_reads and op == 'stock_get' and figures[name]
            instead[at], at = waits and '~' or read and '=0 ' .. read, requests.after(at)
        end
    end
    return instead
end

-- Returns those answers; or nil and the cursor; or nothing, if it needs the callers' lines.
return function(lines, is_listing)
    read_lines(lines)
    local due, is_behind = few_due(), {}
    if due then
        expire('e', due, math.huge)
    elseif is_listing then
        step.is_behind = expire_oldest()
    elseif #callers == 0 then
        return nil
    else
        is_behind = expire_needed()
    end
    if is_stalled then
        return nil, cursor()
    end
    return answers_instead(is_behind)
end
