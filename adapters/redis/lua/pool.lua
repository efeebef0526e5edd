-- The pool of worker ids that clients lease. KEYS[1] is its hash; docs/formats.md has the fields.
-- It repeats the rules in the pool crate's leasing.rs. Only that crate changes a pool's settings.
--
-- No window ends more than one lease time after the node's clock. So a window that starts one lease
-- time after a wipe or a failover cannot overlap one that was lost.

local node, stretches = ...
local POOL, action, is_new_connection = KEYS[1], ARGV[1], ARGV[2] == '1'
local wanted_replicas = tonumber(ARGV[3])
-- How long a holder waits for its window to begin.
local MAX_WAIT_MS = 2000

local function text(number)
    return string.format('%.0f', number)
end

local now = node.now()
local format, layout, first, last, lease_ms, not_before, cursor, stored_replication_id, skipped =
    unpack(redis.call('HMGET', POOL, 'format', 'layout', 'first', 'last', 'lease_ms', 'not_before',
        'cursor', 'history', 'skipped'))

-- A proxy can keep a connection open through a failover, so each acquisition looks for one too.
local replication_id, refusal, connected_replicas
if is_new_connection or action == 'init' or action == 'acquire' then
    replication_id, refusal, connected_replicas = node.replication_id()
    if refusal then
        return refusal
    end
end

if not format and action == 'init' then
    format, layout, first, last, lease_ms, cursor = unpack(ARGV, 4, 9)
    not_before = text(ARGV[10] == '1' and now or now + tonumber(lease_ms))
    redis.call('HSET', POOL, 'format', format, 'layout', layout, 'first', first, 'last', last,
        'lease_ms', lease_ms, 'not_before', not_before, 'cursor', cursor,
        'history', replication_id or '')
elseif not format then
    return { 'missing' }
elseif format:find('^100[012]$') then
    if format == '1000' or action ~= 'describe' and action ~= 'layout' then
        return { 'moved' }
    end
elseif format ~= '1' and format ~= '2' then
    return { 'newer', format }
elseif replication_id and replication_id ~= stored_replication_id then
    -- A restart or a failover, which may have lost leases. Until enough replicas have come over,
    -- the old master may still have enough of them to grant more.
    if (connected_replicas or 0) >= wanted_replicas then
        not_before = text(math.max(tonumber(not_before), now + tonumber(lease_ms)))
        redis.call('HSET', POOL, 'history', replication_id, 'not_before', not_before)
    elseif action == 'acquire' then
        return redis.error_reply(string.format('NOREPLICAS %d of %d replicas are connected',
            connected_replicas or 0, wanted_replicas))
    end
end
local new_expiry = now + tonumber(lease_ms)
skipped = stretches.parse(skipped, 'skipped')

-- Returns the holder's token or '-', the start and end of its window, and the lease's expiry.
local function read(worker)
    local record = redis.call('HGET', POOL, 'w' .. worker) or '- 0 0 0'
    local token, from, ends, expiry = record:match('^(%S+) (%d+) (%d+) (%d+)$')
    if not token then
        error('tallymark damaged: worker id ' .. worker)
    end
    return token, tonumber(from), tonumber(ends), tonumber(expiry)
end

local function write(worker, token, from, ends, expiry)
    local record = string.format('%s %.0f %.0f %.0f', token, from, ends, expiry)
    if token == '-' then
        redis.call('HSET', POOL, 'w' .. worker, record)
    else
        redis.call('HSET', POOL, 'w' .. worker, record, 't' .. token, worker)
    end
end

local function is_left_out(worker)
    return redis.call('HEXISTS', POOL, 'x' .. worker) == 1
end

-- Whether it is owned or retired. Its 'x' field normally says so too, but may have been lost.
local function is_taken(worker)
    local owner_record = redis.call('HGET', POOL, 'o' .. worker)
    return owner_record and not owner_record:find('^%d+ %-$')
end

-- The times that its leases before the last have used; nil if they are not on record.
local function recorded_times(worker)
    local value = redis.call('HGET', POOL, 'u' .. worker)
    return value and stretches.parse(value, 'u' .. worker) or nil
end

local function times_to_skip(worker)
    return stretches.union(recorded_times(worker) or {}, skipped)
end

-- An expired lease is not renewed: another client may have had it since, in changes that were lost.
local function renew(worker, token)
    local holder, from, ends, expiry = read(worker)
    if holder == token and expiry > now then
        ends = math.max(ends, new_expiry)
        if not stretches.overlap(times_to_skip(worker), from, ends) then
            write(worker, token, from, ends, math.max(expiry, new_expiry))
            return from, ends
        end
    end
end

-- Starts a window after the used times that its holder would reach at once,
-- and ends it before the rest.
local function fit(from, ends, used, next_time)
    for _, stretch in ipairs(used) do
        if stretch[1] < math.max(from, next_time) + MAX_WAIT_MS then
            from = math.max(from, stretch[2])
        else
            ends = math.min(ends, stretch[1])
        end
    end
    return from, math.max(from, ends)
end

local function grant(worker, token, from, ends)
    local holder, last_from, last_ends = read(worker)
    if format == '2' then
        local earlier = recorded_times(worker) or { { 0, last_from } }
        local used = stretches.union(earlier, { { last_from, last_ends } })
        redis.call('HSET', POOL, 'u' .. worker, stretches.format(stretches.shortened(used, from)))
    end
    write(worker, token, from, ends, new_expiry)
    if holder ~= token then
        redis.call('HDEL', POOL, 't' .. holder)
    end
    redis.call('HSET', POOL, 'cursor', worker, 'used', 1)
end

local actions = {}

function actions.describe()
    local left_out, leased = {}, 0
    local fields = redis.call('HGETALL', POOL)
    for at = 1, #fields, 2 do
        local kind, worker = fields[at]:match('^([wx])(%d+)$')
        if kind == 'x' then
            left_out[#left_out + 1] = worker
        elseif kind == 'w' and tonumber(fields[at + 1]:match('%d+$')) > now then
            leased = leased + 1
        end
    end
    return { 'ok', layout, first, last, lease_ms, not_before, text(now), text(leased),
        table.concat(left_out, ' ') }
end

actions.init = actions.describe

function actions.layout()
    return { 'ok', layout }
end

function actions.leave_out()
    for at = 4, #ARGV do
        local _, _, ends, expiry = read(ARGV[at])
        if math.max(ends, expiry) > now and not is_left_out(ARGV[at]) then
            return { 'in use', ARGV[at] }
        end
    end
    for at = 4, #ARGV do
        redis.call('HSET', POOL, 'x' .. ARGV[at], 1)
    end
    return actions.describe()
end

function actions.sid_offset()
    redis.call('HSETNX', POOL, 'sid_offset', ARGV[4])
    return { 'ok', redis.call('HGET', POOL, 'sid_offset') }
end

function actions.acquire()
    local token, client_time, next_time = ARGV[4], tonumber(ARGV[6]), tonumber(ARGV[7])
    if ARGV[5] ~= layout then
        return { 'layout', layout }
    elseif math.abs(client_time - now) > math.max(tonumber(lease_ms) / 3, 1000) then
        return { 'skew', text(client_time - now) }
    end
    local function granted(worker, from, ends)
        return { 'ok', worker, text(from), text(ends), lease_ms, text(connected_replicas or 0) }
    end
    local resent = redis.call('HGET', POOL, 't' .. token)
    if resent then
        local from, ends = renew(resent, token)
        if from then
            return granted(resent, from, ends)
        end
    end
    -- Round robin, so that a worker id is reused as late as possible.
    local lowest, size = tonumber(first), last - first + 1
    -- The cursor lies outside the range if the range has moved.
    local start = math.min(math.max(cursor - lowest + 1, 0), size)
    -- A `next_time` in the future must not push the window past one lease time.
    local earliest = math.max(tonumber(not_before), math.min(next_time, now))
    local latest, is_any_ahead, is_any_leased = new_expiry + MAX_WAIT_MS, false, false
    for step = 0, size - 1 do
        local worker = text(lowest + (start + step) % size)
        local _, _, last_ends, expiry = read(worker)
        if expiry > now and expiry <= latest then
            is_any_leased = true
        elseif not is_left_out(worker) and not is_taken(worker) then
            local from, ends =
                fit(math.max(last_ends, earliest), new_expiry, times_to_skip(worker), next_time)
            if math.max(from, expiry) <= latest then
                grant(worker, token, from, ends)
                return granted(worker, from, ends)
            end
            is_any_ahead = true
        end
    end
    return { is_any_ahead and not is_any_leased and 'ahead' or 'full' }
end

-- Takes pairs of a worker id and a token, and gives each one's end, or 0 if it is lost.
function actions.renew()
    local reply = { 'ok' }
    for at = 4, #ARGV, 2 do
        local _, ends = renew(ARGV[at], ARGV[at + 1])
        reply[#reply + 1] = text(ends or 0)
    end
    return reply
end

function actions.release()
    local worker, token, used_until = ARGV[4], ARGV[5], tonumber(ARGV[6])
    local holder, from, ends = read(worker)
    if holder == token then
        -- The holder may have used a renewal that was lost, so the stored end is no limit.
        used_until = math.min(used_until, math.max(ends, new_expiry))
        write(worker, '-', from, math.max(from, used_until), 0)
        redis.call('HDEL', POOL, 't' .. token)
    end
    return { 'ok' }
end

return actions[action]()
