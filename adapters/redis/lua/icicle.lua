-- Issues Icicle ids from one Redis node. Any client can call it, beside Icicle's own script too.
--
--   EVAL <this script> 4 icicle-generator-logical-shard-id icicle-generator-sequence
--        icicle-generator-lock tallymark-icicle-1 COUNT
--
-- COUNT is from 1 to 4096, and the reply has between 1 and that many ids, as five integers:
--
--   first sequence, last sequence, shard, seconds, microseconds
--
--   milliseconds = seconds * 1000 + floor(microseconds / 1000) - 1455788600316
--   id           = milliseconds << 22 | shard << 12 | sequence
--
-- A COUNT of 0 issues nothing, and only tells the shard and the time. The errors are:
--
--   ERR icicle busy N     there are no more ids just now; call again in N microseconds
--   ERR icicle behind N   the node's clock stepped back; it will catch up in N milliseconds
--   ERR icicle shard ...  the shard id is missing, or not from 0 to 1023
--   ERR icicle state ...  another of the keys has a value that it should not
--   ERR icicle count ...  COUNT is wrong

local SHARD, SEQUENCE, LOCK, LATEST = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local LAST_SEQUENCE = 4095
-- Callers do not pass this key, and an ACL may deny it, so a failure to use it is ignored.
local TURN = LATEST .. ':turn'
-- Icicle's client gives up after five attempts in about 15 ms.
local TURN_MS, LAST_DURING_TURN = 20, 2047

local function refuse(format, ...)
    return redis.error_reply('ERR icicle ' .. string.format(format, ...))
end

local function whole(text, lowest, highest)
    local number = text and text:match('^%-?%d+$') and tonumber(text)
    return number and number >= lowest and number <= highest and number
end

local count = whole(ARGV[1], 0, LAST_SEQUENCE + 1)
if not count then
    return refuse('count must be from 0 to 4096')
end
local stored = redis.call('MGET', SHARD, SEQUENCE, LOCK, LATEST)
local shard = whole(stored[1], 0, 1023)
if not shard then
    return refuse('shard id is %s', stored[1] and 'not from 0 to 1023' or 'missing')
end
local time = redis.call('TIME')
local seconds, micros = tonumber(time[1]), tonumber(time[2])
if count == 0 then
    return { 0, -1, shard, seconds, micros }
end

local now = seconds * 1000 + math.floor(micros / 1000)
local previous = whole(stored[2] or '-1', -1, LAST_SEQUENCE - 1)
local latest_time, latest_sequence = (stored[4] or '0 0'):match('^(%d+) (%d+)$')
if not (previous and latest_time) then
    return refuse('state in %s is damaged', previous and LATEST or SEQUENCE)
end
if now < tonumber(latest_time) then
    return refuse('behind %.0f', tonumber(latest_time) - now)
end

-- Icicle's script sets its lock and then reads the time. If the node stalls in between, its last
-- ids may be of this very millisecond, with the lock expired. It leaves -1 where we leave no key.
if stored[2] == '-1' then
    redis.call('SET', LATEST, string.format('%.0f %d', now, LAST_SEQUENCE))
    redis.call('DEL', SEQUENCE)
    return refuse('busy %d', 1000 - micros % 1000)
end

-- Icicle's lock lasts about two milliseconds. Ours says when it was set, and so costs only one.
local is_locked = stored[3] and now <= (tonumber(stored[3]) or now)
-- A lock may also have expired before the clock stepped back into its millisecond.
local would_repeat = now == tonumber(latest_time) and previous < tonumber(latest_sequence)
if is_locked or would_repeat then
    return refuse('busy %d', 1000 - micros % 1000)
end

-- Full batches keep the lock set without a break, which starves Icicle's own script. So once that
-- has been refused it gets a turn, in which we leave it half of the sequence, and set no lock.
local last, refusals_seen = math.min(previous + count, LAST_SEQUENCE), nil
if last > LAST_DURING_TURN then
    local turn_began
    turn_began, refusals_seen = tostring(redis.pcall('GET', TURN)):match('^(%d+) (%d+)$')
    if turn_began and math.abs(now - turn_began) < TURN_MS then
        last = LAST_DURING_TURN
    end
end
if last <= previous then
    return refuse('busy %d', 1000 - micros % 1000)
end

local latest = string.format('%.0f %d', now, last)
if last == LAST_SEQUENCE then
    redis.call('SET', LOCK, string.format('%.0f', now), 'PXAT', string.format('%.0f', now + 1))
    redis.call('SET', LATEST, latest)
    redis.call('DEL', SEQUENCE)
    -- A refusal writes nothing, but Redis counts errors by their first word, which is "Icicle:".
    local errors = tostring(redis.pcall('INFO', 'errorstats'))
    local refusals = errors:match('errorstat_Icicle_?:count=(%d+)')
    if refusals and refusals ~= refusals_seen then
        redis.pcall('SET', TURN, string.format('%.0f %s', now, refusals))
    end
else
    redis.call('MSET', SEQUENCE, last, LATEST, latest)
    if stored[3] then
        redis.call('DEL', LOCK)
    end
end
return { previous + 1, last, shard, seconds, micros }
