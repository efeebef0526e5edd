-- One call on the store. KEYS are its hash and its index. ARGV:
--
--   1, 2  the term and the version that the client saw last
--   3, 4  the field of its session and the number of this call in it; empty for a read
--   5     flags: n first on its connection, s expire holds first, w write even if nothing changes,
--         e the store must exist; then a space and the sweep's cursor, if the last reply gave one
--   6     the retention in milliseconds
--   7...  for each request: operation, name, two arguments, request key, fingerprint; empty ones
--         may be left off at the end. The core's table gives the operations and their arguments.
--
-- The reply is text. Its first line is one of these. `ok` is followed by the answers, and `more`
-- by the sweep's cursor:
--
--   ok VERSION [TERM]     more VERSION [TERM]     session TIME     rollback
--   evicted               missing                 newer FORMAT
--
-- An answer begins with '+' (changed) or '=' (unchanged) and the outcome, '!' and the refusal, or
-- '?' and the field of the damaged record that the request needed.

local node, records, load_rules = ...
local seen_term, seen_version, session, call = unpack(ARGV, 1, 4)
local flags, cursor = ARGV[5]:match('^(%l*) ?(.*)$')

local function has(flag)
    return flags:find(flag, 1, true)
end

local format, term, version = records.get('#format'), records.get('#term'), records.get('#version')
if format and format ~= '1' then
    return 'newer ' .. format
elseif (format ~= nil) ~= (redis.call('ZSCORE', KEYS[2], '#') ~= false) then
    return 'evicted'
end

-- A term is the time between two restarts or failovers. Each records where the one before ended,
-- so a client can tell that what it saw was lost, however far others have counted since.
if seen_term ~= '' then
    local reached = seen_term == term and version or records.get('#ended ' .. seen_term)
    if tonumber(reached or -1) < tonumber(seen_version) then
        return 'rollback'
    end
end
if has('e') and not format then
    return 'missing'
end

local now, time = node.now()
local replication_id, refusal
if has('n') or not format then
    replication_id, refusal = node.replication_id()
    if refusal then
        return refusal
    end
end
local starts_term = not format
    or (replication_id and replication_id ~= records.get('#history'))

local function reply(status, answers)
    if records.have_changed() or has('w') or (format and starts_term) then
        if starts_term then
            if term then
                records.put('#ended ' .. term, version)
            end
            term = redis.sha1hex(time[1] .. time[2] .. (replication_id or session)):sub(1, 16)
            records.put('#format', '1')
            records.put('#term', term)
            records.put('#history', replication_id or 'unknown')
        end
        version = string.format('%.0f', (version or 0) + 1)
        records.put('#version', version)
        records.write(not format)
    end
    local new_term = term and term ~= seen_term and ' ' .. term or ''
    return status .. ' ' .. (version or 0) .. new_term .. answers
end

if session ~= '' then
    local last_call, answers = records.parse(session, '^(%d+)(.*)$')
    local ends, lifetime = session:match('^t(%d+) (%d+)')
    if last_call == call then
        return reply('ok', answers)
    elseif last_call and tonumber(last_call) > tonumber(call) then
        return redis.error_reply('ERR this call was overtaken by a later one')
    elseif not last_call and (tonumber(ends) <= now or ends - now > 2 * lifetime) then
        -- Its record may have been dropped, and a resent call would then be applied twice.
        return string.format('session %.0f', now)
    end
    if not last_call or #ARGV > 10 or has('s') then
        records.drop_old(now, 16 + #ARGV)
    end
end

local apply, sweep = load_rules(now, now + tonumber(ARGV[6]))
cursor = has('s') and sweep(cursor)
if cursor then
    return reply('more', '\n' .. cursor)
end

local answers = { '' }
for at = 7, #ARGV, 6 do
    local is_sound, mark, outcome = pcall(apply, ARGV[at], ARGV[at + 1] or '', ARGV[at + 2] or '',
        ARGV[at + 3] or '', ARGV[at + 4] or '', ARGV[at + 5])
    if not is_sound then
        mark, outcome = '?', records.damaged_field(mark)
    end
    answers[#answers + 1] = mark .. outcome
end
answers = table.concat(answers, '\n')
if session ~= '' then
    records.put(session, call .. answers)
end
return reply('ok', answers)
