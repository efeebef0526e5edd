-- The core's `CounterOp`. Like every operation, each gives '+' (changed), '=' (unchanged) or
-- '!' (refused), and then its outcome or the refusal.

local operations, records, integers = ...

local function read(name)
    return records.parse('c' .. name, '^%-?%d+$')
end

local function write(name, value)
    records.put('c' .. name, value)
    return '+', value
end

function operations.get(name)
    local value = read(name)
    return value and '=' or '!', value or 'NoCounter'
end

function operations.next(name, step, last_used)
    local from = read(name)
    local goes_down = step:sub(1, 1) == '-'
    if last_used ~= '' and (not from or integers.is_less(from, last_used) ~= goes_down) then
        from = last_used
    end
    local value = integers.add(from or '0', step)
    if not value then
        return '!', 'Overflow'
    end
    return write(name, value)
end

operations.set = write

function operations.create(name, value)
    if read(name) then
        return '!', 'CounterExists'
    end
    return write(name, value)
end

function operations.delete(name)
    local value = read(name)
    if not value then
        return '!', 'NoCounter'
    end
    write(name, nil)
    return '+', value
end
