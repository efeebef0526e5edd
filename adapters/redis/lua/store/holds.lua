-- The core's hold state machine. Items are text: UNITS COMPLETED NAME and a tab, for each.

local operations, records, stocks, now, kept_until, is_suspended = ...
local NEVER = -1
local RECORD = '^(%-?%d+) (%l+)\t(.+)$'
local STATES = { open = true, completed = true, released = true, expired = true }
local holds = {}

-- Returns the items in order and by name, and how many units they have completed. Returns nothing
-- if any part of `text` is not an item that a hold can have.
local function parse_items(text)
    local items, by_name, all_completed, length = {}, {}, 0, 0
    for units, completed, name in text:gmatch('(%d+) (%d+) (%C+)\t') do
        local item = { name = name, units = units + 0, completed = completed + 0 }
        if by_name[name] or item.completed > item.units then
            return nil
        end
        items[#items + 1], by_name[name] = item, item
        all_completed = all_completed + item.completed
        length = length + #units + #completed + #name + 3
    end
    if length == #text then
        return items, by_name, all_completed
    end
end

-- No hold expires while the store is suspended.
local function is_due(hold)
    return hold.due ~= NEVER and hold.due <= now and not (is_suspended and hold.state == 'open')
end

local function answer(mark, hold)
    return mark, string.format('%s %.0f', hold.state, hold.due)
end

local function has_ended(hold)
    return '!', 'hold_ended ' .. hold.state
end

-- Writes a hold and takes each of its stocks through `step`, or refuses and writes nothing.
local function write(key, hold, step)
    local parts, moved = { string.format('%.0f %s', hold.due, hold.state) }, {}
    for at, item in ipairs(hold.items) do
        parts[at + 1] = string.format('%.0f %.0f ', item.units, item.completed) .. item.name
        if step then
            moved[at] = stocks.read(item.name)
            local refusal, figure = step(moved[at], item)
            if refusal then
                return '!', string.format('%s %d %.0f', refusal, at - 1, figure or 0)
            end
        end
    end
    for at, stock in ipairs(moved) do
        stocks.write(hold.items[at].name, stock)
    end
    records.put('h' .. key, table.concat(parts, '\t') .. '\t')
    return answer('+', hold)
end

local function reserve(stock, item)
    if not stock then
        return 'no_item_stock'
    elseif stock.available < item.units then
        return 'too_few_available', stock.available
    end
    stock.available = stock.available - item.units
    stock.reserved, stock.held = stock.reserved + item.units, stock.held + item.units
end

local function take_over(stock, item)
    if not stock then
        return 'no_item_stock'
    elseif stock.reserved - stock.held < item.units then
        return 'item_not_reserved'
    end
    stock.held = stock.held + item.units
end

local function settle(stock, item)
    if not stock or stock.held < item.units then
        records.fail('s' .. item.name)
    end
    stock.reserved, stock.held = stock.reserved - item.units, stock.held - item.units
    stock.available = stock.available + (item.units - item.completed)
    stock.completed = stock.completed + item.completed
end

local function finish(key, hold, state)
    hold.state, hold.due = state, kept_until
    return write(key, hold, settle)
end

-- The hold as it is now: expired if it is due, and missing once its retention has passed.
function holds.current(key)
    local due, state, items = records.parse('h' .. key, RECORD)
    if not due then
        return nil
    end
    local hold = { due = tonumber(due), state = state }
    if not STATES[state] or hold.due < (state == 'open' and NEVER or 0) or hold.due > 2 ^ 53 then
        records.fail('h' .. key)
    elseif is_due(hold) and state ~= 'open' then
        return nil
    end
    local completed
    hold.items, hold.by_name, completed = parse_items(items)
    if not hold.items or (completed > 0) ~= (state == 'completed') then
        records.fail('h' .. key)
    elseif is_due(hold) then
        finish(key, hold, 'expired')
    end
    return hold
end

local function repeated(hold, items)
    for _, item in ipairs(items) do
        local held = hold.by_name[item.name]
        if #items ~= #hold.items or not held or held.units ~= item.units then
            return '!', 'other_items'
        end
    end
    return answer('=', hold)
end

local function on_hold(operation)
    return function(key, argument)
        local hold = holds.current(key)
        if not hold then
            return '!', 'no_hold'
        end
        return operation(key, hold, argument)
    end
end

operations.hold_get = on_hold(function(_, hold)
    return answer('=', hold)
end)

function operations.hold_create(key, text, ttl)
    local hold, items = holds.current(key), parse_items(text)
    if hold then
        return repeated(hold, items)
    end
    local due = ttl == '' and NEVER or now + tonumber(ttl)
    return write(key, { state = 'open', due = due, items = items }, reserve)
end

function operations.hold_restore(key, record)
    local due, state, text = record:match(RECORD)
    local hold, items = holds.current(key), parse_items(text)
    if hold then
        return repeated(hold, items)
    end
    hold = { state = state, due = tonumber(due), items = items }
    if state ~= 'open' and is_due(hold) then
        return answer('=', hold)
    end
    local mark, outcome = write(key, hold, state == 'open' and take_over)
    if mark == '+' and is_due(hold) then
        return finish(key, hold, 'expired')
    end
    return mark, outcome
end

-- An empty `part` completes every item.
operations.hold_complete = on_hold(function(key, hold, part)
    if hold.state ~= 'open' and hold.state ~= 'completed' then
        return has_ended(hold)
    end
    local items, by_name = parse_items(part)
    for at, item in ipairs(items) do
        local held = hold.by_name[item.name]
        if not held or held.units < item.units then
            return '!', string.format('too_few_held %d %.0f', at - 1, held and held.units or 0)
        end
    end
    local differs = false
    for _, item in ipairs(hold.items) do
        local wanted = part == '' and item or by_name[item.name]
        local completed = wanted and wanted.units or 0
        differs, item.completed = differs or item.completed ~= completed, completed
    end
    if hold.state == 'open' then
        return finish(key, hold, 'completed')
    elseif differs then
        return '!', 'completed_otherwise'
    end
    return answer('=', hold)
end)

operations.hold_release = on_hold(function(key, hold)
    if hold.state == 'open' then
        return finish(key, hold, 'released')
    elseif hold.state == 'completed' then
        return has_ended(hold)
    end
    return answer('=', hold)
end)

operations.hold_extend = on_hold(function(key, hold, ttl)
    if hold.state ~= 'open' then
        return has_ended(hold)
    elseif hold.due == NEVER or hold.due >= now + tonumber(ttl) then
        return answer('=', hold)
    end
    hold.due = now + tonumber(ttl)
    return write(key, hold)
end)

return holds
