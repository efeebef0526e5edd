-- Gathers the journal's lines for this call, in the text of `JournalWriter`.

local step = ...
local records, WHOLE, journal = step.records, step.records.WHOLE, {}
local TIME = WHOLE:format(step.now) .. ' '
local ITEM = '\t' .. (WHOLE .. ' '):rep(3)
local lines = {}
-- Of the request that is being applied; and where in `lines` its transaction begins.
local op, labels, transaction

local function add(its_op, name, its_labels, figures)
    local place = transaction and ' ' .. #lines - transaction or ''
    lines[#lines + 1] = TIME .. its_op .. place .. '\t' .. name .. its_labels .. figures
end

local function available(figures)
    return figures and figures:match('^%d+') or 0
end

-- `shape` is the width, the text before the number and the text after it, between tabs.
local function number_text(value, shape)
    local width, before, after = shape:match('^(%d+)\t(.*)\t(.*)$')
    local sign, digits = value:match('^(%-?)(%d+)$')
    return before .. sign .. string.rep('0', width - #value) .. digits .. after
end

local function figures_of(name, outcome, first, second, stock_before)
    if op == 'number_next' then
        local value = outcome:match('%S+$')
        return 'n ' .. value .. '\t' .. number_text(value, second)
    elseif op:find('^counter_') then
        local value = op == 'counter_delete' and '-' or outcome
        return 'c ' .. value .. ' ' .. (op == 'counter_next' and first or '-')
    end
    local stock = records.get('s' .. name)
    local change = WHOLE:format(available(stock) - available(stock_before))
    return 's ' .. outcome:match('^%d+') .. ' ' .. change .. (stock and ' ' .. stock or '')
end

-- The same operation, which also adds an entry for its change. A hold's come from `add_hold`.
function journal.recording(its_op, operation, key, token, note)
    op, labels = its_op, '\t' .. key .. '\t' .. token .. '\t' .. note .. '\t'
    if op:find('^hold_') or op:find('^key_') then
        return operation
    end
    return function(name, first, second)
        local before = op:find('^stock_') and records.get('s' .. name)
        local mark, outcome = operation(name, first, second)
        if mark == '+' then
            add(op, name, labels, figures_of(name, outcome, first, second, before))
        end
        return mark, outcome
    end
end

-- Only an expiry has `expiry_note`, which is that of its hold.
function journal.add_hold(key, outcome, items, expiry_note)
    local parts = { outcome }
    for _, item in ipairs(items) do
        if item.stock then
            local change = item.stock.available - item.was_available
            parts[#parts + 1] = ITEM:format(item.units, item.completed, change)
                .. step.stocks.to_text(item.stock) .. ' ' .. item.name
        end
    end
    if expiry_note then
        return add('hold_expire', key, '\t\t\t' .. expiry_note .. '\t', table.concat(parts))
    end
    add(op, key, labels, table.concat(parts))
end

function journal.add_device(its_op, serial, token, text)
    add(its_op, serial, '\t\t' .. token .. '\t\t', 'd\t' .. text)
end

-- Returns the function that ends it.
function journal.begin_transaction()
    transaction = #lines
    return function(is_kept)
        for at = is_kept and 0 or #lines, transaction + 1, -1 do
            lines[at] = nil
        end
        transaction = nil
    end
end

-- Adds the lines to the call's changes, and drops old entries twice as fast as these come.
function journal.flush()
    if #lines == 0 then
        return
    end
    local entries = step.journal_table
    local count, age = records.parse('#keep', '^(%d+) (%d+) %S+$')
    local span = entries.span()
    local members = entries.append(span, entries.fresh_tag(), lines)
    if span.last > count + 0 then
        entries.trim(span, span.last - count, age + 0, 2 * members + 256)
    end
    entries.put_span(span)
    lines = {}
end

return journal
