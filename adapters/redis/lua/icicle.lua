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
--   ERR icicle busy N     this millisecond's ids are used up; call again in N microseconds
--   ERR icicle behind N   the node's clock stepped back; it will catch up in N milliseconds
--   ERR icicle shard ...  the shard id is missing, or not from 0 to 1023
--   ERR icicle state ...  another of the keys has a value that it should not
--   ERR icicle count ...  COUNT is wrong

local SHARD, SEQUENCE, LOCK, LATEST = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local LAST_SEQUENCE = 4095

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

-- Icicle's lock lasts about two milliseconds. Ours says when it was set, and so costs only one.
local is_locked = stored[3] and now <= (tonumber(stored[3]) or now)
-- A lock may also have expired before the clock stepped back into its millisecond.
local would_repeat = now == tonumber(latest_time) and previous < tonumber(latest_sequence)
if is_locked or would_repeat then
    return refuse('busy %d', 1000 - micros % 1000)
end

local last = math.min(previous + count, LAST_SEQUENCE)
local latest = string.format('%.0f %d', now, last)
if last == LAST_SEQUENCE then
    redis.call('SET', LOCK, string.format('%.0f', now), 'PXAT', string.format('%.0f', now + 1))
    redis.call('MSET', SEQUENCE, -1, LATEST, latest)
else
    redis.call('MSET', SEQUENCE, last, LATEST, latest)
    if stored[3] then
        redis.call('DEL', LOCK)
    end
end
return { previous + 1, last, shard, seconds, micros }
