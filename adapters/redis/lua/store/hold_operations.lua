-- The core's hold state machine.

local step = ...
local operations, holds, now = step.operations, step.holds, step.now
local parse_items, write, move = holds.parse_items, holds.write, holds.move

local function unchanged(hold)
    return '=', holds.outcome(hold)
end

local function has_ended(hold)
    return '!', 'hold_ended ' .. hold.state
end

-- Items with no units do not count.
local function has_exactly(hold, items)
    local count = 0
    for _, item in ipairs(items) do
        local held = hold.by_name[item.name]
        if item.units ~= (held and held.units or 0) then
            return false
        end
        count = count + (held and 1 or 0)
    end
    return count == #hold.items
end

local function on_hold(operation)
    return function(key, first, second)
        local hold = holds.current(key)
        if not hold then
            return '!', 'no_hold'
        end
        return operation(key, hold, first, second)
    end
end

-- Answers an operation that its request key shows to have been applied.
local answer_again = on_hold(function(_, hold, op)
    local has_lost_units = hold.state == 'released' or hold.state == 'expired'
    if op == 'hold_extend' and hold.state ~= 'open' or op == 'hold_change' and has_lost_units then
        return has_ended(hold)
    end
    return unchanged(hold)
end)
operations.hold_get = answer_again

function operations.hold_create(key, text, ttl, note)
    local hold, items = holds.current(key), parse_items(text)
    if not hold then
        local due = ttl == '' and holds.NEVER or now + ttl
        hold = holds.new('open', due, holds.NOW, note ~= '' and ' ' .. note or '')
        hold.items = items
        return write(key, hold, move)
    elseif has_exactly(hold, items)
        or hold.first_items ~= '-' and hold.first_items == step.digest(items)
    then
        return unchanged(hold)
    end
    return '!', 'other_items'
end

function operations.hold_restore(key, record)
    local hold, restored = holds.current(key), holds.parse(record)
    if hold and has_exactly(hold, (parse_items(record:match('\t(.*)')))) then
        return unchanged(hold)
    elseif hold then
        return '!', 'other_items'
    elseif not restored.items then
        return unchanged(restored)
    end
    local mark, outcome = write(key, restored, restored.state == 'open' and function(stock, item)
        if not stock then
            return 'no_item_stock'
        elseif stock.reserved - stock.held < item.was_held then
            return 'item_not_reserved'
        end
        stock.held = stock.held + item.was_held
    end)
    if mark == '+' and holds.is_due(restored) then
        return mark, holds.outcome(holds.current(key))
    end
    return mark, outcome
end

operations.hold_change = on_hold(function(key, hold, text, expected)
    local items, by_name = parse_items(text)
    local revision = hold.revision + 0
    -- A change that names the present revision always raises it, so that only one such change wins.
    if (hold.state == 'open' or hold.state == 'completed') and has_exactly(hold, items)
        and (expected == '' or expected + 1 == revision)
    then
        return unchanged(hold)
    elseif hold.state ~= 'open' then
        return has_ended(hold)
    elseif expected ~= '' and expected + 0 ~= revision then
        return '!', 'stale_revision ' .. hold.revision
    elseif revision + 1 >= 2 ^ 32 then
        return '!', 'overflow'
    end
    for _, old in ipairs(hold.items) do
        local item = by_name[old.name]
        if not item then
            item = { name = old.name, units = 0 }
            items[#items + 1] = item
        end
        item.completed, item.was_completed = old.completed, old.completed
        item.was_held = old.was_held
    end
    for _, item in ipairs(items) do
        if item.units < item.completed then
            return '!', string.format('below_completed %.0f', item.completed)
        end
    end
    if hold.first_items == '-' then
        hold.first_items = step.digest(hold.items)
    end
    hold.items, hold.revision = items, string.format('%.0f', revision + 1)
    return write(key, hold, move)
end)

-- An empty `part` completes every item. Units that were completed before stay so.
operations.hold_complete = on_hold(function(key, hold, part, keep_open)
    if hold.state ~= 'open' and hold.state ~= 'completed' and keep_open == '' then
        return has_ended(hold)
    end
    local items, by_name = nil, hold.by_name
    if part ~= '' then
        items, by_name = parse_items(part)
        for at, item in ipairs(items) do
            local held = hold.by_name[item.name]
            if not held or held.units < item.units then
                return '!', string.format('too_few_held %d %.0f', at - 1, held and held.units or 0)
            end
        end
    end
    local asks_more, asks_fewer = false, false
    for _, item in ipairs(hold.items) do
        local asked = by_name[item.name] and by_name[item.name].units or 0
        if asked > item.completed then
            asks_more, item.completed = true, asked
        end
        asks_fewer = asks_fewer or asked < item.completed
    end
    if keep_open ~= '' then
        if not asks_more then
            return unchanged(hold)
        elseif hold.state ~= 'open' then
            return has_ended(hold)
        end
        return write(key, hold, move)
    elseif hold.state == 'open' then
        hold.last_items = asks_fewer and step.digest(items) or hold.last_items
        return holds.finish(key, hold, 'completed')
    elseif not (asks_more or asks_fewer)
        or items and hold.last_items ~= '-' and hold.last_items == step.digest(items)
    then
        return unchanged(hold)
    end
    return '!', 'completed_otherwise'
end)

operations.hold_release = on_hold(function(key, hold)
    if hold.state == 'open' then
        return holds.finish(key, hold, 'released')
    elseif hold.state == 'completed' then
        return has_ended(hold)
    end
    return unchanged(hold)
end)

operations.hold_extend = on_hold(function(key, hold, ttl)
    if hold.state ~= 'open' then
        return has_ended(hold)
    elseif hold.due == holds.NEVER or hold.due >= now + ttl then
        return unchanged(hold)
    end
    hold.due = now + ttl
    -- Nothing moves, but the entry belongs to the hold's stocks too.
    return write(key, hold, step.journal_is_on and move)
end)

return { answer_again = answer_again }
