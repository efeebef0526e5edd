-- The core's `CounterOp`. Each operation returns the two parts of an answer; see requests.lua.

local step = ...
local operations, records, integers = step.operations, step.records, step.integers

local function read(name)
    local value = records.get('c' .. name)
    if value and not integers.is_valid(value) then
        records.fail('c' .. name)
    end
    return value
end

local function write(name, value)
    records.put('c' .. name, value)
    return '+', value
end

function operations.counter_get(name)
    local value = read(name)
    return value and '=' or '!', value or 'no_counter'
end

function operations.counter_next(name, by, last_used)
    local from = read(name)
    local goes_down = by:sub(1, 1) == '-'
    if last_used ~= '' and (not from or integers.is_less(from, last_used) ~= goes_down) then
        from = last_used
    end
    local value = integers.add(from or '0', by)
    if not value then
        return '!', 'overflow'
    end
    return write(name, value)
end

operations.counter_set = write

function operations.counter_create(name, value)
    if read(name) then
        return '!', 'counter_exists'
    end
    return write(name, value)
end

function operations.counter_delete(name)
    local value = read(name)
    if not value then
        return '!', 'no_counter'
    end
    write(name, nil)
    return '+', value
end

-- The client gives the name of the pattern's counter, and the date or why there is none.
function operations.number_next(name, date)
    if not date:find('^%d') then
        return '!', date
    end
    local mark, value = operations.counter_next(name, '1', '')
    return mark, mark == '+' and 'n ' .. date .. ' ' .. value or value
end

local counters = {}

-- Adds the answers of further steps from `value`, and writes the counter once.
function counters.go_on(name, value, by, times, answers)
    for at = #answers + 1, #answers + times do
        local after = integers.add(value, by)
        answers[at], value = after and '+' .. after or '!overflow', after or value
    end
    write(name, value)
end

return counters
