-- The store's history, and what a client knows of it.
--
-- Each write raises the version. A term is the time between two restarts, failovers or resumes, and
-- records where the one before it ended. A client's proof is the term and the version of a change
-- that was acknowledged, so it can tell that this was lost, however far others have counted since.

local records, status = ...
local history = {}
local proof_term, proof_version = ARGV[1], ARGV[2]
local seen_resumed, seen_origin = ARGV[6]:match('^%d+ (%d+) (%S*)$')
local term, version, resumed = records.get('#term'), records.get('#version'), nil

-- The first term, which tells this store from an earlier one under the same keys.
local function origin()
    return term and (records.get('#origin') or '-')
end

-- Compares what the client knows with the store. A resume that it has not seen voids all of that.
function history.check()
    resumed = status.resumed
    if tonumber(resumed) > tonumber(seen_resumed) then
        proof_term, proof_version = '', 0
        return
    end
    history.was_emptied = seen_origin ~= '' and seen_origin ~= origin()
    local reached = proof_term == term and version
        or proof_term ~= '' and records.get('#ended ' .. proof_term)
    history.is_lost = history.was_emptied
        or proof_term ~= '' and tonumber(reached or -1) < tonumber(proof_version)
end

-- Whether this node has restarted or taken over since the term began.
function history.has_forked(replication_id)
    return term and replication_id and replication_id ~= records.get('#history')
end

-- Counts a write. `seed` makes a new term's id.
function history.advance(replication_id, seed)
    if not term or status.resumed ~= resumed or history.has_forked(replication_id) then
        local new_term = redis.sha1hex(seed):sub(1, 16)
        if term then
            records.put('#ended ' .. term, version)
        else
            records.put('#origin', new_term)
        end
        term = new_term
        records.put('#term', term)
        records.put('#history', replication_id or 'unknown')
    end
    version = string.format('%.0f', (version or 0) + 1)
    records.put('#version', version)
end

-- Lets readers take this write as their proof too. Not for one that still waits for replicas.
function history.publish()
    records.put('#acked', term .. ' ' .. version)
end

-- The STATE of a reply. A client that waits for replicas gets its reply only once they have the
-- change. A client whose proof is lost keeps it until the store is resumed, in case the suspension
-- is lost too.
function history.state(is_acknowledged)
    if status.resumed ~= resumed then
        proof_term, proof_version, history.is_lost = '', 0, false
    end
    if term and is_acknowledged and not history.is_lost then
        proof_term, proof_version = term, version
    elseif not history.is_lost then
        local acked_term, acked = (records.get('#acked') or ''):match('^(%x+) (%d+)$')
        if acked and tonumber(acked) > tonumber(proof_version) then
            proof_term, proof_version = acked_term, acked
        end
    end
    local proof = proof_term ~= '' and ' ' .. proof_term .. ' ' .. proof_version or ''
    return ' ' .. (version or '0') .. ' ' .. status.resumed .. ' ' .. (origin() or '-') .. proof
end

return history
