-- Request keys. Gives the function that applies one request.

local operations, records, integers, stocks, now, kept_until = ...

local function is_outcome(text)
    local moved, figures = text:match('^(%d+) (.*)$')
    if moved then
        return #moved <= 16 and stocks.parse(figures)
    end
    return text == '' or integers.is_valid(text)
end

local function kept(key)
    local due, fingerprint, outcome = records.parse('k' .. key, '^(%d+) (%x+) (.*)$')
    if due and tonumber(due) > now then
        if #fingerprint ~= 16 or not is_outcome(outcome) then
            records.fail('k' .. key)
        end
        return fingerprint, outcome
    end
end

function operations.key_get(key)
    local fingerprint, outcome = kept(key)
    return fingerprint and '=' or '!', outcome or 'no_key'
end

function operations.key_restore(key, record)
    local due, fingerprint = record:match('^(%d+) (%x+)')
    local known = kept(key)
    if known and known ~= fingerprint then
        return '!', 'key_reused'
    elseif known or tonumber(due) <= now then
        return '=', ''
    end
    records.put('k' .. key, record)
    return '+', ''
end

return function(operation, name, first, second, key, fingerprint)
    if key == '' then
        return operations[operation](name, first, second)
    end
    local known, outcome = kept(key)
    local is_on_hold = operation:find('^hold_')
    if known and known ~= fingerprint then
        return '!', 'key_reused'
    elseif known and operation == 'hold_extend' then
        return operations.hold_extend(name, 0)
    elseif known and is_on_hold then
        return operations.hold_get(name)
    elseif known then
        return '=', outcome
    end
    local mark
    mark, outcome = operations[operation](name, first, second)
    if mark == '+' then
        local record = string.format('%.0f %s ', kept_until, fingerprint)
        records.put('k' .. key, record .. (is_on_hold and '' or outcome))
    end
    return mark, outcome
end
