-- Answers the requests, which begin at ARGV[7].
--
-- Each has six arguments: operation, name, two of its own, request key and fingerprint. Empty ones
-- may be left off at the end. The core's table gives the operations and their arguments. Three more
-- kinds have six too:
--
--   labels, NOTE, TOKEN, NEEDS_UPGRADE                      is about the request that follows
--   transaction, LENGTH, NOTE, TOKEN, KEY, FINGERPRINT      has the LENGTH arguments that follow
--   devices, LENGTH, ...                                    has them too; see devices.lua
--
-- `times, N` before a `counter_next` with no key stands for N of them, and gets N answers.
-- A call that sweeps has none.
--
-- An answer is one line: '+' (changed) or '=' (unchanged) and the outcome, '!' and the refusal, '?'
-- and the field of the damaged record that the request needed, or '~' if it is postponed.

local step = ...
local records, operations, requests = step.records, step.operations, {}
local journal = step.journal_is_on and step.journal

function requests.after(at)
    local kind = ARGV[at]
    local has_length = kind == 'transaction' or kind == 'devices'
    return at + (kind == 'labels' and 12 or has_length and 6 + ARGV[at + 1] or 6)
end

-- Gives the request's operation and its name.
function requests.subject(at)
    at = ARGV[at] == 'labels' and at + 6 or at
    return ARGV[at], ARGV[at + 1]
end

-- Returns the two parts of the answer. `whole` has the labels of the transaction that it is in.
function requests.apply(at, whole)
    local note, token = '', ''
    if ARGV[at] == 'labels' then
        if ARGV[at + 3] ~= '' and not step.status.is_upgraded() then
            return '!', 'needs_upgrade'
        end
        note, token, at = ARGV[at + 1], ARGV[at + 2], at + 6
    end
    local op, name, key = ARGV[at], ARGV[at + 1] or '', ARGV[at + 4] or ''
    local operation, first, second = operations[op], ARGV[at + 2] or '', ARGV[at + 3] or ''
    if journal and whole then
        local shown = note ~= '' and note or whole.note
        operation = journal.recording(op, operation, whole.key, whole.token, shown)
    elseif journal then
        operation = journal.recording(op, operation, key, token, note)
    end
    if key ~= '' then
        return step.keys.apply_once(key, ARGV[at + 5], op, operation, name, first, second, note)
    end
    return operation(name, first, second, note)
end

-- Begins each answer with a line feed. `instead` has those that the sweep gave, by their place.
function requests.answer_all(instead)
    local answers, at, apply, after = { '' }, 7, requests.apply, requests.after
    local times = 1
    while ARGV[at] do
        if ARGV[at] == 'times' then
            times, at = ARGV[at + 1] + 0, at + 2
        end
        local answer = instead and instead[at]
        if not answer then
            local work = ARGV[at] == 'transaction' and step.transactions
                or ARGV[at] == 'devices' and step.devices.answer or apply
            local is_sound, mark, outcome = pcall(work, at)
            answer = is_sound and mark .. outcome or '?' .. records.damaged_field(mark)
        end
        answers[#answers + 1] = answer
        if times > 1 and not journal and answer:sub(1, 1) == '+' then
            local own = ARGV[at] == 'labels' and at + 6 or at
            step.counters.go_on(ARGV[own + 1], answer:sub(2), ARGV[own + 2], times - 1, answers)
            times = 1
        end
        if times > 1 then
            times = times - 1
        else
            at = after(at)
        end
    end
    return table.concat(answers, '\n')
end

return requests
