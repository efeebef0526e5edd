-- A step on the table of devices, as `DeviceStep` defines it. Its arguments are
--
--   devices, LENGTH, OP, SERIAL, TOKEN, TEXT   the last four are its entry; OP is empty without one
--   row, NAME, OLD, NEW                        for each row; an empty text is a missing row
--
-- and then a transaction, if it has requests. The answer is the time after '+' or '=', or after '*'
-- if a row differs, or else the transaction's refusal.

local step = ...
local records, devices = step.records, {}
local NOW = records.WHOLE:format(step.now)

function devices.answer(first)
    if not step.status.is_upgraded() then
        return '!', 'needs_upgrade'
    end
    local at, stop = first + 6, step.requests.after(first)
    local fields, changes, differs = { NOW }, {}, false
    while at < stop and ARGV[at] == 'row' do
        local field, old, new = 'v' .. ARGV[at + 1], ARGV[at + 2], ARGV[at + 3]
        differs = (records.parse(field, '^%C+$') or '') ~= old or differs
        changes[#changes + 1] = new ~= old and { field, new ~= '' and new } or nil
        fields[#fields + 1], at = field, at + 4
    end
    if differs then
        return '*', table.concat(fields, '\t')
    elseif at < stop then
        local mark, outcome = step.transactions(at)
        if mark ~= '' then
            return mark, outcome
        end
    end
    for _, change in ipairs(changes) do
        records.put(change[1], change[2])
    end
    if step.journal_is_on and ARGV[first + 2] ~= '' then
        step.journal.add_device(unpack(ARGV, first + 2, first + 5))
    end
    return changes[1] and '+' or '=', NOW
end

-- Puts each row's present text in place of its field, in the answers that begin with '*'. This is
-- done last, so that a session's record of its answers has no secrets.
function devices.with_texts(answers)
    return (answers:gsub('\n%*[^\n]*', function(line)
        return (line:gsub('\t([^\t]+)', function(field)
            return '\t' .. (records.get(field) or ''):gsub('%c', '?')
        end))
    end))
end

return devices
