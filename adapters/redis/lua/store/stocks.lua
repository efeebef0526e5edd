-- The records of stocks. No figure exceeds 2^53 - 1, so doubles are exact.

local step = ...
local records = step.records
local MAX_UNITS = 2 ^ 53 - 1
local FIGURES = '^(%d+) (%d+) (%d+) (%d+)$'
local WHOLE = records.WHOLE
local FOUR_WHOLE = (WHOLE .. ' '):rep(3) .. WHOLE
-- `blocked` has the field of each stock that kept a due hold from expiring. Such a stock counts as
-- damaged even if its figures look right, or that hold would later take the units of a new one.
local blocked = {}
local stocks = { blocked = blocked }
-- The requests of one call often follow each other on one stock, and need not parse it again.
local written, written_text = nil, false

-- Returns nil unless `text` has figures that a stock can have.
local function parse(text)
    local available, reserved, completed, held = text:match(FIGURES)
    if not available then
        return nil
    end
    -- Adding 0 converts faster than `tonumber`.
    available, reserved, completed, held = available + 0, reserved + 0, completed + 0, held + 0
    if held <= reserved and available + reserved + completed <= MAX_UNITS then
        return { available = available, reserved = reserved, completed = completed, held = held }
    end
end
stocks.parse = parse

local function to_text(stock)
    return FOUR_WHOLE:format(stock.available, stock.reserved, stock.completed, stock.held)
end
stocks.to_text = to_text

function stocks.read(name)
    local field = 's' .. name
    local text = records.get(field)
    if text == written_text and not blocked[field] then
        local it = written
        return {
            available = it.available, reserved = it.reserved, completed = it.completed,
            held = it.held,
        }
    end
    local stock = text and parse(text)
    if blocked[field] or (text and not stock) then
        records.fail(field)
    end
    return stock
end

function stocks.write(name, stock)
    local text = to_text(stock)
    records.put('s' .. name, text)
    written, written_text = stock, text
    return text
end

return stocks
