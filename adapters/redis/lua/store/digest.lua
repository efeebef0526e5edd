-- The core's `items_fingerprint`, in decimal: the sum of a SipHash-2-4 of each item.
--
-- The client cannot give it, as it does not know the items of a stored hold. A 64-bit word is two
-- numbers here, the high half first.

local bor, bxor, lshift, rshift, tobit = bit.bor, bit.bxor, bit.lshift, bit.rshift, bit.tobit
local HALF = 2 ^ 32

local function add(high, low, other_high, other_low)
    low = low % HALF + other_low % HALF
    return tobit(high + other_high + (low >= HALF and 1 or 0)), tobit(low)
end

-- Adds b to a, rotates b to the left, and mixes the sum into it.
local function mix(ah, al, bh, bl, by)
    ah, al = add(ah, al, bh, bl)
    return ah, al, bxor(ah, bor(lshift(bh, by), rshift(bl, 32 - by))),
        bxor(al, bor(lshift(bl, by), rshift(bh, 32 - by)))
end

-- With a key of zero.
local function siphash(text)
    local ah, al, bh, bl = 0x736f6d65, 0x70736575, 0x646f7261, 0x6e646f6d
    local ch, cl, dh, dl = 0x6c796765, 0x6e657261, 0x74656462, 0x79746573
    local function rounds(count)
        for _ = 1, count do
            ah, al, bh, bl = mix(ah, al, bh, bl, 13)
            ch, cl, dh, dl = mix(ch, cl, dh, dl, 16)
            -- Swapping the halves rotates by 32.
            ah, al, dh, dl = mix(al, ah, dh, dl, 21)
            cl, ch, bh, bl = mix(ch, cl, bh, bl, 17)
        end
    end
    text = text .. string.rep('\0', 7 - #text % 8) .. string.char(#text % 256)
    for at = 1, #text, 8 do
        local low, high = struct.unpack('<i4i4', text, at)
        dh, dl = bxor(dh, high), bxor(dl, low)
        rounds(2)
        ah, al = bxor(ah, high), bxor(al, low)
    end
    cl = bxor(cl, 255)
    rounds(4)
    return bxor(ah, bh, ch, dh), bxor(al, bl, cl, dl)
end

return function(items)
    local high, low = 0, 0
    for _, item in ipairs(items) do
        local units = struct.pack('<I4I4', item.units % HALF, math.floor(item.units / HALF))
        high, low = add(high, low, siphash('\255' .. units .. item.name))
    end
    -- A long division by a million keeps every figure exact in a double.
    high = high % HALF
    local rest = high % 1e6 * HALF + low % HALF
    local millions = math.floor(high / 1e6) * HALF + (rest - rest % 1e6) / 1e6
    return string.format('%.0f%06d', millions, rest % 1e6):match('^0*(%d+)$')
end
