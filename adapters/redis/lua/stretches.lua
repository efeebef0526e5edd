-- Stretches of time that ids may have carried, as a sorted list of { from, ends }.
-- It repeats the pool crate's stretches.rs.

local MAX_STRETCHES = 4

local stretches = {}

-- Gives the union of two lists.
function stretches.union(some, more)
    local all, joined = {}, {}
    for _, list in ipairs({ some, more }) do
        for _, stretch in ipairs(list) do
            if stretch[1] < stretch[2] then
                all[#all + 1] = stretch
            end
        end
    end
    table.sort(all, function(a, b)
        return a[1] < b[1]
    end)
    for _, stretch in ipairs(all) do
        local earlier = joined[#joined]
        if earlier and stretch[1] <= earlier[2] then
            earlier[2] = math.max(earlier[2], stretch[2])
        else
            joined[#joined + 1] = { stretch[1], stretch[2] }
        end
    end
    return joined
end

-- Reads a field's value, which is false if there is no such field.
function stretches.parse(value, field)
    local list = {}
    if value and value ~= '-' then
        for item in (value .. ','):gmatch('(.-),') do
            local from, ends = item:match('^(%d+)%-(%d+)$')
            if not from or tonumber(from) >= tonumber(ends) then
                error("tallymark damaged: the pool's field " .. field)
            end
            list[#list + 1] = { tonumber(from), tonumber(ends) }
        end
    end
    return list
end

function stretches.format(list)
    local items = {}
    for at, stretch in ipairs(list) do
        items[at] = string.format('%.0f-%.0f', stretch[1], stretch[2])
    end
    return #items > 0 and table.concat(items, ',') or '-'
end

function stretches.overlap(list, from, ends)
    for _, stretch in ipairs(list) do
        if stretch[1] < ends and from < stretch[2] then
            return true
        end
    end
    return false
end

-- Closes gaps until few enough are left, but never the one that `present` is in. It keeps those
-- that are longest for their distance from it, since a wrong clock leaves such gaps.
function stretches.shortened(list, present)
    while #list > MAX_STRETCHES do
        local lightest, least_weight = nil, math.huge
        for at = 2, #list do
            local begins, ends = list[at - 1][2], list[at][1]
            local weight = (ends - begins) / (math.max(present - ends, begins - present, 0) + 1)
            if weight < least_weight and not (begins <= present and present < ends) then
                lightest, least_weight = at, weight
            end
        end
        list[lightest - 1][2] = table.remove(list, lightest)[2]
    end
    return list
end

return stretches
