-- Gives the table of operations. A module adds its own when one of them is first wanted.

local step = ...

return setmetatable({}, {
    __index = function(operations, op)
        local modules = {
            counter = 'counters', number = 'counters', stock = 'stock_operations',
            hold = 'hold_operations', key = 'keys', list = 'listings', journal = 'journal_pages',
        }
        local _ = step[modules[op:match('^%l+')]]
        return rawget(operations, op)
    end,
})
