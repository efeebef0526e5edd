-- The fast path, in two commands: equal steps, with no request key, of a counter that fits a
-- double. For anything else, or with the journal on, it returns nothing, and main.lua goes on. That
-- file explains the arguments.

local times, at = 1, 7
if ARGV[7] == 'times' then
    times, at = ARGV[8] + 0, 9
end
if ARGV[at] == 'counter_next' and #ARGV == at + 2 and ARGV[5] == '' and #ARGV[at + 2] < 12 then
    local field, session, call = 'c' .. ARGV[at + 1], ARGV[3], ARGV[4]
    local found = redis.call('HMGET', KEYS[1], '#format', '#term', '#version', session, field,
        '#keep')
    local version, earlier, value = found[3], found[4], found[5]
    if (found[1] == '2' or found[1] == '1') and found[2] == ARGV[1] and not found[6]
        and version + 0 >= ARGV[2] + 0
        and earlier and (earlier:match('^%d+') or call) + 0 < call + 0
        and value and #value < 15 and value:find('^%-?%d+$')
    then
        local from, by = value + 0, ARGV[at + 2] + 0
        version, value = version + 1, from + times * by
        -- '%d' is much the faster, but has only 32 bits in some builds.
        local is_small = version < 2 ^ 31 and from * from + value * value < 2 ^ 61
        local whole = is_small and '%d' or '%.0f'
        version, value = whole:format(version), whole:format(value)
        local answers = '\n+' .. value
        if times > 1 then
            local values = {}
            for step = 1, times do
                values[step] = from + step * by
            end
            answers = ('\n+' .. whole):rep(times):format(unpack(values))
        end
        redis.call('HSET', KEYS[1], '#version', version, '#acked', ARGV[1] .. ' ' .. version,
            session, call .. answers, field, value)
        return 'ok ' .. version .. answers
    end
end
