-- Request keys.

local step = ...
local operations, records, now, keys = step.operations, step.records, step.now, {}

local function is_outcome(text)
    local moved, figures = text:match('^(%d+) (.*)$')
    if moved then
        return #moved <= 16 and step.stocks.parse(figures)
    end
    return text == '' or step.integers.is_valid(text:match('^n %d+%-%d%d%-%d%d (.*)$') or text)
end

local function are_outcomes(text)
    for outcome in text:gmatch(';([^;]*)') do
        if not (outcome:find('^h %l+ [%d-]+ %d+$') and step.holds.STATES[outcome:match(' (%l+)')]
            or is_outcome(outcome))
        then
            return false
        end
    end
    return true
end

-- Gives the fingerprint, the outcome, and for a transaction `;` and the outcome of each operation.
function keys.kept(key)
    local due, fingerprint, outcome, more = records.parse('k' .. key, '^(%d+) (%x+) ([^;]*)(.*)$')
    if due and tonumber(due) > now then
        if #fingerprint ~= 16 or not is_outcome(outcome) or not are_outcomes(more) then
            records.fail('k' .. key)
        end
        return fingerprint, outcome, more
    end
end

function keys.keep(key, fingerprint, outcome)
    local due = records.WHOLE:format(step.kept_until)
    records.put('k' .. key, due .. ' ' .. fingerprint .. ' ' .. outcome)
end

function operations.key_get(key)
    local fingerprint, outcome = keys.kept(key)
    return fingerprint and '=' or '!', outcome or 'no_key'
end

function operations.key_restore(key, record)
    local due, fingerprint = record:match('^(%d+) (%x+)')
    local known = keys.kept(key)
    if known and known ~= fingerprint then
        return '!', 'key_reused'
    elseif known or tonumber(due) <= now then
        return '=', ''
    end
    records.put('k' .. key, record)
    return '+', ''
end

function keys.apply_once(key, fingerprint, op, operation, name, ...)
    local known, outcome = keys.kept(key)
    local is_on_hold = op:find('^hold_')
    if known and known ~= fingerprint then
        return '!', 'key_reused'
    elseif known and is_on_hold then
        return step.hold_operations.answer_again(name, op)
    elseif known then
        return '=', outcome
    end
    local mark
    mark, outcome = operation(name, ...)
    if mark == '+' then
        keys.keep(key, fingerprint, is_on_hold and '' or outcome)
    end
    return mark, outcome
end

return keys
