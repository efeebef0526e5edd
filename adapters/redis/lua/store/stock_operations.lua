-- The core's `StockOp`.

local step = ...
local operations, records, stocks = step.operations, step.records, step.stocks
local MAX_UNITS, WHOLE, parse, to_text = 2 ^ 53 - 1, records.WHOLE, stocks.parse, stocks.to_text

local function moved(name, stock, units, from, to)
    if from then
        stock[from] = stock[from] - units
    end
    if to then
        stock[to] = stock[to] + units
    end
    return '+', WHOLE:format(units) .. ' ' .. stocks.write(name, stock)
end

local function unmoved(stock)
    return '=', '0 ' .. to_text(stock)
end

local function on_stock(operation)
    return function(name, units, flag)
        local stock = stocks.read(name)
        if not stock then
            return '!', 'no_stock'
        end
        return operation(name, stock, tonumber(units), flag)
    end
end

local function from_available(to, takes_fewer)
    return on_stock(function(name, stock, units, partial)
        if units > stock.available then
            units = (takes_fewer or partial ~= '') and stock.available or 0
        end
        if units == 0 then
            return unmoved(stock)
        end
        return moved(name, stock, units, 'available', to)
    end)
end

local function from_reserved(to)
    return on_stock(function(name, stock, units)
        local outside_holds = stock.reserved - stock.held
        if units > outside_holds then
            local refusal = stock.held == 0 and 'too_few_reserved' or 'too_few_outside_holds'
            return '!', string.format('%s %.0f', refusal, outside_holds)
        end
        return moved(name, stock, units, 'reserved', to)
    end)
end

local function create(name, figures, units)
    return moved(name, parse(figures), tonumber(units), nil, 'available')
end

function operations.stock_init(name, units, reset)
    local old = stocks.read(name)
    if old and reset == '' then
        return '!', 'stock_exists'
    elseif old and old.reserved + old.completed > 0 then
        return '!', 'stock_in_use'
    end
    return create(name, '0 0 0 0', units)
end

function operations.stock_create(name, figures)
    if stocks.read(name) then
        return '!', 'stock_exists'
    end
    return create(name, figures, 0)
end

function operations.stock_set(name, figures)
    local old = stocks.read(name)
    if old and old.held > 0 then
        return '!', 'stock_held'
    end
    return create(name, figures, 0)
end

operations.stock_get = on_stock(function(_, stock)
    return unmoved(stock)
end)
operations.stock_reserve = from_available('reserved', false)
operations.stock_withdraw = from_available(nil, true)
operations.stock_complete = from_reserved('completed')
operations.stock_release = from_reserved('available')

operations.stock_restock = on_stock(function(name, stock, units)
    if units > MAX_UNITS - (stock.available + stock.reserved + stock.completed) then
        return '!', 'stock_full'
    end
    return moved(name, stock, units, nil, 'available')
end)

operations.stock_count = on_stock(function(name, stock, units)
    local unsold = stock.available + stock.reserved
    if units < stock.reserved then
        return '!', string.format('below_reserved %.0f', stock.reserved - units)
    elseif units > MAX_UNITS - stock.completed then
        return '!', 'stock_full'
    end
    stock.available = units - stock.reserved
    return moved(name, stock, math.abs(units - unsold))
end)

operations.stock_delete = on_stock(function(name, stock)
    if stock.held > 0 then
        return '!', 'stock_held'
    end
    records.put('s' .. name, nil)
    return '+', '0 ' .. to_text(stock)
end)

return true
