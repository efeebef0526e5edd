-- One call on the store. KEYS are its hash, its index and, where that is needed, the pool. ARGV:
--
--   1, 2  the client's proof: the term and the version of a change that was acknowledged
--   3, 4  the field of its session and the number of this call in it; empty for a read
--   5     flags: n check which node this is, w the client waits for replicas, e the store must
--         exist, x suspend it even if it was emptied, r the changes are repairs, a the request is
--         one of admin.lua, s expire the holds that the requests need, l expire some for a listing.
--         Then the minute for which the client worked out dates, if it did; and then a space and
--         the lines that sweep.lua asked for.
--   6     the retention in milliseconds, then the last resume and the origin that the client saw
--   7...  the requests, as requests.lua says
--
-- The reply is text. Its first line is one of these. `ok` is followed by the answers, `more` by the
-- sweep's cursor, and `suspended` by the status. STATE is `VERSION RESUMED ORIGIN`, and then
-- the client's proof if it has one. Some ask for the call again: `pool` with the pool's key,
-- `backlog` with the stocks that it needs, and `clock` with the dates of this time.
--
--   ok STATE     more STATE     suspended STATE     session TIME     clock TIME
--   evicted      missing        emptied             newer FORMAT     pool     backlog

local node, records, status, history, modules = ...
local session, call = ARGV[3], ARGV[4]
local flags, minute, for_sweep = ARGV[5]:match('^(%l*)(%d*) ?(.*)$')

local function has(flag)
    return flags:find(flag, 1, true)
end

local format = records.get('#format')
if format and not status.load(format) then
    return 'newer ' .. format
elseif (format ~= nil) ~= (redis.call('ZSCORE', KEYS[2], '#') ~= false) then
    return 'evicted'
end
history.check()

local last_call, last_answers
if session ~= '' then
    last_call, last_answers = records.parse(session, '^(%d+)(.*)$')
end

-- A replica may lag, which is no loss. A proxy can hide a failover, so each new session looks too.
local now, time = node.now()
local replication_id, refusal
if has('n') or history.is_lost or not format or session ~= '' and (has('a') or not last_call) then
    replication_id, refusal = node.replication_id()
    if refusal then
        return refusal
    end
end
if history.was_emptied and not has('x') then
    return 'emptied'
elseif has('e') and not format then
    return 'missing'
end
local suspends = history.is_lost and not status.has('rolled_back')
if suspends then
    status.set(status.text == '' and 'rolled_back' or status.text .. '\trolled_back')
end

-- What the modules share. Each call builds its functions anew, so a module loads at its first use.
local step = setmetatable({
    records = records, status = status, now = now, kept_until = false, is_behind = false,
    journal_is_on = records.get('#keep') ~= nil, seed = { time[1], time[2], session, call },
}, {
    __index = function(loaded, name)
        loaded[name] = modules[name](loaded)
        return loaded[name]
    end,
})

local function reply(word, answers)
    if step.journal_is_on then
        step.journal.flush()
    end
    local is_change = word == 'ok' and session ~= ''
    local is_acknowledged = is_change and answers:find('\n[+=]') ~= nil
    -- WAIT covers only this connection's writes, so a repeat has to make one.
    if records.have_changed() or is_change and has('w') or history.has_forked(replication_id) then
        if not format and not KEYS[3] then
            return 'pool'
        end
        history.advance(replication_id, time[1] .. time[2] .. (replication_id or session))
        -- A suspension is proof for whoever sees it, so that a second crash does not lift it.
        if suspends or is_acknowledged and not has('w') then
            history.publish()
        end
        status.put_format()
        records.write(not format)
    end
    if answers:find('\n*', 1, true) then
        answers = step.devices.with_texts(answers)
    end
    return word .. history.state(is_acknowledged) .. answers
end

if session ~= '' then
    local ends, lifetime = session:match('^t(%d+) (%d+)')
    if last_call == call then
        return reply('ok', last_answers)
    elseif last_call and tonumber(last_call) > tonumber(call) then
        return redis.error_reply('ERR this call was overtaken by a later one')
    elseif not last_call and (tonumber(ends) <= now or ends - now > 2 * lifetime) then
        -- Its record may have been dropped, and a resent call would then be applied twice.
        return string.format('session %.0f', now)
    elseif status.is_suspended and not has('a') and (not has('r') or status.has('moved')) then
        return reply('suspended', '\n' .. status.text)
    end
    if not last_call or #ARGV > 10 or has('s') then
        records.drop_old(now, 16 + #ARGV)
    end
end

local answers, afterwards
if has('a') then
    answers, afterwards = step.admin[ARGV[7]](ARGV[8], ARGV[9])
    answers = '\n' .. answers
elseif minute ~= '' and math.floor(now / 60000) ~= tonumber(minute) then
    return string.format('clock %.0f', now)
else
    step.kept_until = now + (records.parse('#retention', '^%d+$') or ARGV[6]:match('^%d+'))
    local instead, cursor
    if (has('s') or has('l')) and not status.is_suspended and records.due('e', now, 1)[1] then
        instead, cursor = step.sweep(for_sweep, has('l'))
        if not instead then
            return cursor and reply('more', '\n' .. cursor) or 'backlog'
        end
    end
    answers = step.requests.answer_all(instead)
end
-- An upgrade with nothing to do must not create a store.
if session ~= '' and (format or not has('a') or answers ~= '\n=') then
    records.put(session, call .. answers)
end
local text = reply('ok', answers)
if afterwards then
    afterwards()
end
return text
