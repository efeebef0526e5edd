-- The fast path, in two commands: one step, with no request key, of a counter that fits a double.
-- For anything else, or with the journal on, it returns nothing, and main.lua goes on. That file
-- explains the arguments.

if ARGV[7] == 'counter_next' and #ARGV == 9 and ARGV[5] == '' and #ARGV[9] < 15 then
    local field, session, call = 'c' .. ARGV[8], ARGV[3], ARGV[4]
    local found = redis.call('HMGET', KEYS[1], '#format', '#term', '#version', session, field,
        '#keep')
    local version, earlier, value = found[3], found[4], found[5]
    if (found[1] == '2' or found[1] == '1') and found[2] == ARGV[1] and not found[6]
        and version + 0 >= ARGV[2] + 0
        and earlier and (earlier:match('^%d+') or call) + 0 < call + 0
        and value and #value < 15 and value:find('^%-?%d+$')
    then
        version, value = version + 1, value + ARGV[9]
        -- '%d' is much the faster, but has only 32 bits in some builds.
        local whole = version < 2 ^ 31 and value * value < 2 ^ 61 and '%d' or '%.0f'
        version, value = whole:format(version), whole:format(value)
        redis.call('HSET', KEYS[1], '#version', version, '#acked', ARGV[1] .. ' ' .. version,
            session, call .. '\n+' .. value, field, value)
        return 'ok ' .. version .. '\n+' .. value
    end
end
