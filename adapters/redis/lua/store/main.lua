-- One call on the store. KEYS are its hash, its index and, where that is needed, the pool. ARGV:
--
--   1, 2  the client's proof: the term and the version of a change that was acknowledged
--   3, 4  the field of its session and the number of this call in it; empty for a read
--   5     flags: n check which node this is, s expire holds first, w the client waits for replicas,
--         e the store must exist, x suspend it even if it is empty, r the changes are repairs,
--         a the request is one of admin.lua; then a space and the sweep's cursor, if there is one
--   6     the retention in milliseconds, a space, and the time of the last resume that it saw
--   7...  for each request: operation, name, two arguments, request key, fingerprint; empty ones
--         may be left off at the end. The core's table gives the operations and their arguments.
--
-- The reply is text. Its first line is one of these. `ok` is followed by the answers, `more` by the
-- sweep's cursor, and `suspended` by the status. STATE is `VERSION RESUMED`, followed by the
-- client's proof if it has one. `pool` asks for the call again, with the pool's key.
--
--   ok STATE     more STATE     suspended STATE     session TIME
--   evicted      missing        newer FORMAT        pool
--
-- An answer begins with '+' (changed) or '=' (unchanged) and the outcome, '!' and the refusal, or
-- '?' and the field of the damaged record that the request needed.

local node, records, status, load_rules, load_admin = ...
local proof_term, proof_version, session, call = unpack(ARGV, 1, 4)
local flags, cursor = ARGV[5]:match('^(%l*) ?(.*)$')
local retention, seen_resumed = ARGV[6]:match('^(%d+) (%d+)$')

local function has(flag)
    return flags:find(flag, 1, true)
end

local format, term, version = records.get('#format'), records.get('#term'), records.get('#version')
if format and not status.load(format) then
    return 'newer ' .. format
elseif (format ~= nil) ~= (redis.call('ZSCORE', KEYS[2], '#') ~= false) then
    return 'evicted'
end

-- A term is the time between two restarts, failovers or resumes. Each records where the one before
-- ended, so a client can tell that a change was lost, however far others have counted since.
local resumed, is_lost = status.resumed, false
if resumed > tonumber(seen_resumed) then
    proof_term, proof_version = '', 0
elseif proof_term ~= '' then
    local reached = proof_term == term and version or records.get('#ended ' .. proof_term)
    is_lost = tonumber(reached or -1) < tonumber(proof_version)
end

local last_call, last_answers
if session ~= '' then
    last_call, last_answers = records.parse(session, '^(%d+)(.*)$')
end

-- A replica may lag, which is no loss. A proxy can hide a failover, so each new session looks too.
local now, time = node.now()
local replication_id, refusal
if has('n') or is_lost or not format or session ~= '' and (has('a') or not last_call) then
    replication_id, refusal = node.replication_id()
    if refusal then
        return refusal
    end
end
if not format and (has('e') or is_lost and not has('x')) then
    return 'missing'
elseif is_lost and not status.has('rolled_back') then
    status.set(status.text == '' and 'rolled_back' or status.text .. '\trolled_back')
end

local function write(is_acknowledged)
    if not format or status.resumed ~= resumed
        or (replication_id and replication_id ~= records.get('#history'))
    then
        if term then
            records.put('#ended ' .. term, version)
        end
        term = redis.sha1hex(time[1] .. time[2] .. (replication_id or session)):sub(1, 16)
        records.put('#term', term)
        records.put('#history', replication_id or 'unknown')
    end
    -- Beside an older pool, a new store is of the older format too.
    status.format = status.format
        or tonumber(redis.call('HGET', KEYS[3], 'format') or 0) % status.OFFSET == 1 and 1
        or status.NEWEST
    status.put_format()
    version = string.format('%.0f', (version or 0) + 1)
    records.put('#version', version)
    if is_acknowledged and not has('w') then
        records.put('#acked', term .. ' ' .. version)
    end
    records.write(not format)
end

-- A change that waits for replicas is proof only for its own client, which gets this reply only
-- once they have it. A client whose proof is lost keeps that proof until the store is resumed.
local function state(is_acknowledged)
    if status.resumed ~= resumed then
        proof_term, proof_version, is_lost = '', 0, false
    end
    if is_acknowledged and not is_lost then
        proof_term, proof_version = term, version
    elseif not is_lost then
        local acked_term, acked = (records.get('#acked') or ''):match('^(%x+) (%d+)$')
        if acked and tonumber(acked) > tonumber(proof_version) then
            proof_term, proof_version = acked_term, acked
        end
    end
    local proof = proof_term ~= '' and ' ' .. proof_term .. ' ' .. proof_version or ''
    return string.format(' %s %.0f', version or 0, status.resumed) .. proof
end

local function reply(word, answers)
    local is_change = word == 'ok' and session ~= ''
    local is_acknowledged = is_change and answers:find('\n[+=]') ~= nil
    -- WAIT covers only this connection's writes, so a repeat has to make one.
    if records.have_changed() or is_change and has('w')
        or (format and replication_id and replication_id ~= records.get('#history'))
    then
        if not format and not KEYS[3] then
            return 'pool'
        end
        write(is_acknowledged)
    end
    return word .. state(is_acknowledged) .. answers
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

local answers, afterwards = { '' }, nil
if has('a') then
    answers[2], afterwards = load_admin()[ARGV[7]](ARGV[8], ARGV[9])
else
    local apply, sweep = load_rules(now, now + tonumber(retention))
    cursor = has('s') and not status.is_suspended and sweep(cursor)
    if cursor then
        return reply('more', '\n' .. cursor)
    end
    for at = 7, #ARGV, 6 do
        local is_sound, mark, outcome = pcall(apply, ARGV[at], ARGV[at + 1] or '',
            ARGV[at + 2] or '', ARGV[at + 3] or '', ARGV[at + 4] or '', ARGV[at + 5])
        if not is_sound then
            mark, outcome = '?', records.damaged_field(mark)
        end
        answers[#answers + 1] = mark .. outcome
    end
end
answers = table.concat(answers, '\n')
if session ~= '' then
    records.put(session, call .. answers)
end
local text = reply('ok', answers)
if afterwards then
    afterwards()
end
return text
