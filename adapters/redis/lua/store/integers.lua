-- Signed 64-bit integers as decimal text. Lua's doubles are exact only up to 2^53, so a number is
-- split into billions and a rest from 0 to 999,999,999.

local BILLION = 1e9
local integers = {}

local function split(text)
    local sign, digits = text:match('^(%-?)(%d+)$')
    local high, low = tonumber(digits:sub(1, -10)) or 0, tonumber(digits:sub(-9))
    if sign == '' then
        return high, low
    elseif low == 0 then
        return -high, 0
    end
    return -high - 1, BILLION - low
end

local function join(high, low)
    local sign = high < 0 and '-' or ''
    if high < 0 and low > 0 then
        high, low = high + 1, BILLION - low
    end
    if high == 0 then
        return string.format('%s%d', sign, low)
    end
    return string.format('%s%.0f%09d', sign, math.abs(high), low)
end

local function is_below(high, low, other_high, other_low)
    return high < other_high or (high == other_high and low < other_low)
end

function integers.is_less(a, b)
    local high, low = split(a)
    return is_below(high, low, split(b))
end

-- Returns nil if the sum does not fit.
function integers.add(a, b)
    if #a < 10 and #b < 10 then
        -- The usual case, which fits even where '%d' has only 32 bits.
        return string.format('%d', a + b)
    end
    local high, low = split(a)
    local other_high, other_low = split(b)
    high, low = high + other_high, low + other_low
    if low >= BILLION then
        high, low = high + 1, low - BILLION
    end
    local is_too_low = is_below(high, low, -9223372037, 145224192)
    if not is_too_low and not is_below(9223372036, 854775807, high, low) then
        return join(high, low)
    end
end

function integers.is_valid(text)
    return text:find('^%-?%d+$') and (#text < 19 or integers.add(text, '0'))
end

return integers
