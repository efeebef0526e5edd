-- The records of holds, and the units that move with them. Items are text: UNITS COMPLETED NAME and
-- a tab, for each. A hold's details stay text, with '-' for one that it lacks.

local step = ...
local records, stocks, now, WHOLE = step.records, step.stocks, step.now, step.records.WHOLE
local is_suspended, is_upgraded = step.status.is_suspended, step.status.is_upgraded()
local journal = step.journal_is_on and step.journal
local NEVER, ITEM = -1, WHOLE .. ' ' .. WHOLE .. ' %s\t'
local DETAILS = '^ (%d+) ([%d-]+) ([%d-]+) ([%d-]+) ([%d-]+)(%C*)$'
local STATES = { open = true, completed = true, released = true, expired = true }
local holds = { NEVER = NEVER, STATES = STATES, NOW = WHOLE:format(now) }

if is_upgraded then
    records.reindex_hold = step.stock_index.reindex
end

-- Returns the items in order and by name, and how many units they have completed. Returns nothing
-- if any part of `text` is not an item that a hold can have. An item keeps in `was_held` and
-- `was_completed` what its stock has counted for it.
function holds.parse_items(text, is_counted)
    local items, by_name, all_completed, length = {}, {}, 0, 0
    for units, completed, name in text:gmatch('(%d+) (%d+) (%C+)\t') do
        length = length + #units + #completed + #name + 3
        units, completed = units + 0, completed + 0
        if by_name[name] or completed > units then
            return nil
        end
        local item = {
            name = name, units = units, completed = completed, was_completed = completed,
            was_held = is_counted and units - completed or 0,
        }
        items[#items + 1], by_name[name], all_completed = item, item, all_completed + completed
    end
    if length == #text then
        return items, by_name, all_completed
    end
end

function holds.new(state, due, created, note)
    return {
        state = state, due = due, revision = '0', created = created, ended = '-', first_items = '-',
        last_items = '-', note = note, items = false, by_name = false,
    }
end

-- No hold expires while the store is suspended.
function holds.is_due(hold)
    return hold.due ~= NEVER and hold.due <= now and not (is_suspended and hold.state == 'open')
end

-- Returns nothing unless `text` is a hold's record. One that is no longer kept comes without items.
function holds.parse(text)
    local due, state, details, items = text:match('^(%-?%d+) (%l+)([^\t]*)\t(.+)$')
    local hold = STATES[state or ''] and holds.new(state, due + 0, '-', '')
    if not hold or hold.due < (state == 'open' and NEVER or 0) or hold.due > 2 ^ 53 then
        return nil
    elseif details ~= '' then
        hold.revision, hold.created, hold.ended, hold.first_items, hold.last_items, hold.note =
            details:match(DETAILS)
        if not hold.revision or hold.revision + 0 >= 2 ^ 32
            or hold.note ~= '' and not hold.note:find('^ .')
        then
            return nil
        end
    end
    if state ~= 'open' and holds.is_due(hold) then
        return hold
    end
    local completed
    hold.items, hold.by_name, completed = holds.parse_items(items, true)
    -- Units are completed early only in a format that has details.
    if hold.items and ((completed > 0) == (state == 'completed') or completed > 0 and details ~= '')
    then
        return hold
    end
end

-- `due` is the text of its time, if that is at hand.
function holds.outcome(hold, due)
    due = hold.due == NEVER and '-' or due or WHOLE:format(hold.due)
    return 'h ' .. hold.state .. ' ' .. due .. ' ' .. hold.revision
end

-- Brings a stock from what it has counted for the item to what the item is now.
function holds.move(stock, item, is_open)
    local was_held = item.was_held
    if not stock and was_held == 0 then
        return 'no_item_stock'
    elseif not stock or stock.held < was_held then
        records.fail('s' .. item.name)
    end
    local completed = item.completed - item.was_completed
    local more_held = (is_open and item.units - item.completed or 0) - was_held
    if more_held + completed > stock.available then
        return 'too_few_available', stock.available
    end
    stock.available = stock.available - (more_held + completed)
    stock.reserved, stock.held = stock.reserved + more_held, stock.held + more_held
    stock.completed = stock.completed + completed
end

-- Writes a hold and takes each of its stocks through `move`, or refuses and writes nothing. An item
-- with no units is left out of the record.
function holds.write(key, hold, move, is_expiry)
    local items, is_open = hold.items, hold.state == 'open'
    for at = 1, move and #items or 0 do
        local item = items[at]
        -- An item that is wholly completed holds nothing, so its stock may since have been deleted.
        if item.was_held > 0 or item.units > item.completed then
            local stock = stocks.read(item.name)
            item.stock, item.was_available = stock, stock and stock.available
            local refusal, figure = move(stock, item, is_open)
            if refusal then
                return '!', string.format('%s %d %.0f', refusal, at - 1, figure or 0)
            end
        end
    end
    local due, parts = WHOLE:format(hold.due), {}
    for at = 1, #items do
        local item = items[at]
        if item.units > 0 then
            parts[#parts + 1] = ITEM:format(item.units, item.completed, item.name)
        end
        if item.stock then
            stocks.write(item.name, item.stock)
        end
    end
    parts = parts[2] and table.concat(parts) or parts[1]
    if is_upgraded then
        records.put('h' .. key, due .. ' ' .. hold.state .. ' ' .. hold.revision .. ' '
            .. hold.created .. ' ' .. hold.ended .. ' ' .. hold.first_items .. ' '
            .. hold.last_items .. hold.note .. '\t' .. parts)
    else
        records.put('h' .. key, due .. ' ' .. hold.state .. '\t' .. parts)
    end
    local outcome = holds.outcome(hold, due)
    if journal then
        journal.add_hold(key, outcome, items, is_expiry and hold.note:sub(2))
    end
    return '+', outcome
end

function holds.finish(key, hold, state)
    hold.state, hold.due, hold.ended = state, step.kept_until, holds.NOW
    return holds.write(key, hold, holds.move, state == 'expired')
end

-- The hold as it is now: expired if it is due, and missing once its retention has passed.
function holds.current(key)
    local text = records.get('h' .. key)
    if not text then
        return nil
    end
    local hold = holds.parse(text) or records.fail('h' .. key)
    if hold.items and holds.is_due(hold) then
        holds.finish(key, hold, 'expired')
    end
    return hold.items and hold or nil
end

return holds
