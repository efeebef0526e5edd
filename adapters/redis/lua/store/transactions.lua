-- The core's transactions. Gives the function that answers one: with the answers of its operations
-- between semicolons, or with one refusal. That begins with `@INDEX ` if it is an operation's.

local step = ...
local records, requests = step.records, step.requests
local journal = step.journal_is_on and step.journal

local function repeated(outcomes, count)
    local answers = {}
    for outcome in outcomes:gmatch(';([^;]*)') do
        answers[#answers + 1] = outcome
    end
    if #answers < count then
        return '!', 'already_applied'
    end
    return '=', table.concat(answers, ';=', 1, count)
end

-- What changes nothing is a refusal here, since what follows would rest on it.
local function apply(at, whole)
    local is_sound, mark, outcome = pcall(requests.apply, at, whole)
    local op, name = requests.subject(at)
    if not is_sound then
        return '?', records.damaged_field(mark)
    elseif mark ~= '=' or op:find('_get$') or op == 'hold_extend'
        or op == 'hold_change' and whole.completed[name]
    then
        return mark, outcome
    elseif op:find('^stock_') then
        return '!', 'too_few_available 0 ' .. outcome:match('^%d+ (%d+)')
    end
    return '!', 'already_applied'
end

-- Notes what each record was before it is put. The function that it returns ends that.
local function begin()
    local put, before = records.put, {}
    function records.put(field, value)
        if before[field] == nil then
            before[field] = records.get(field) or false
        end
        put(field, value)
    end
    local end_entries = journal and journal.begin_transaction()
    return function(is_kept)
        records.put = put
        for field, value in pairs(is_kept and {} or before) do
            put(field, value)
        end
        return end_entries and end_entries(is_kept)
    end
end

return function(first)
    if not step.status.is_upgraded() then
        return '!', 'needs_upgrade'
    end
    local whole = { note = ARGV[first + 2], token = ARGV[first + 3], key = ARGV[first + 4] }
    whole.completed = {}
    local places, place, fingerprint = {}, first + 6, ARGV[first + 5]
    while place < requests.after(first) do
        local op, name = requests.subject(place)
        if op:find('^hold_') then
            -- An expiry stays written whatever follows. Any damage comes again in its turn.
            local is_sound, failure = pcall(step.holds.current, name)
            local _ = is_sound or records.damaged_field(failure)
            whole.completed[name] = whole.completed[name] or op == 'hold_complete'
        end
        places[#places + 1], place = place, requests.after(place)
    end
    if whole.key ~= '' then
        local known, _, outcomes = step.keys.kept(whole.key)
        if known == fingerprint then
            return repeated(outcomes, #places)
        elseif known then
            return '!', 'key_reused'
        end
    end

    local finish, answers, outcomes, has_changed = begin(), {}, { '' }, false
    for index, at in ipairs(places) do
        local mark, outcome = apply(at, whole)
        if mark == '!' or mark == '?' then
            finish(false)
            return '@', index - 1 .. ' ' .. mark .. outcome
        end
        answers[index], outcomes[index + 1] = mark .. outcome, outcome
        has_changed = has_changed or mark == '+'
    end
    finish(true)
    if has_changed and whole.key ~= '' then
        step.keys.keep(whole.key, fingerprint, table.concat(outcomes, ';'))
    end
    return '', table.concat(answers, ';')
end
