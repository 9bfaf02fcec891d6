// `recordAfter` in Lua, with the rules for a server that may have lost writes. Redis runs it atomically.
//
// A namespace is one hash, so it lies in one slot of a cluster and is never lost in part. Its fields are `format`,
// `layout`, and `BOUND:OWNER` under each identity. Bounds stay text throughout: Lua would print them rounded.
import { noOwner, recordFormat } from '../protocol.js';

/**
 * ARGV: op, layout, quarantineMs (0 for none), owner, boundMs, runsUntilMs ('' for none), then a pair for each
 * identity: itself, and the record found (take) or its new bound (release).
 * The reply: 'ok', the time, the quarantine left and each record ('' for none); or a refusal and its detail.
 */
export const leaseScript = `
local key = KEYS[1]
local op, layout, quarantineMs, owner = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
local boundMs, runsUntilMs = ARGV[5], tonumber(ARGV[6])

local uptime
if quarantineMs > 0 then
  local info = redis.pcall('INFO', 'server')
  uptime = type(info) == 'string' and tonumber(string.match(info, 'uptime_in_seconds:(%-?%d+)'))
  if not uptime then return { 'uptime', type(info) == 'table' and info.err or 'INFO does not give it' } end
end
local time = redis.call('TIME')
local intoSecondMs = math.floor(time[2] / 1000)
local nowMs = time[1] * 1000 + intoSecondMs
-- Uptime counts the turns of the clock's second, so the server may have started just before the first of them.
local quarantinedForMs = uptime and math.max(0, quarantineMs - ((uptime - 1) * 1000 + intoSecondMs)) or 0
local trusted = quarantinedForMs == 0
-- The holder's word is not enough: its request may have waited in a queue.
local running = runsUntilMs and nowMs <= runsUntilMs

local kind = redis.call('TYPE', key).ok
if kind == 'none' then
  redis.call('HSET', key, 'format', '${recordFormat}', 'layout', layout)
elseif kind ~= 'hash' then
  return { 'header', 'it is a ' .. kind .. ', not a hash' }
end
local header = redis.call('HMGET', key, 'format', 'layout')
if header[1] and header[1] ~= '' and header[1] ~= '${recordFormat}' then return { 'format', header[1] } end
if header[1] ~= '${recordFormat}' or not header[2] or header[2] == '' then
  return { 'header', 'it lacks format or layout' }
end
if header[2] ~= layout then return { 'layout', header[2] } end

local reply = { 'ok', string.format('%.0f', nowMs), string.format('%.0f', quarantinedForMs) }
for i = 7, #ARGV, 2 do
  local record = redis.call('HGET', key, ARGV[i])
  local heldMs, holder
  if record then
    heldMs, holder = string.match(record, '^(%d+):([a-z0-9_-]+)$')
    if not heldMs or string.match(heldMs, '^0.') or tonumber(heldMs) >= 2 ^ 53 then
      return { 'record', ARGV[i], record }
    end
  end
  local after
  if op == 'take' then
    if trusted and (record or '') == ARGV[i + 1] then after = boundMs .. ':' .. owner end
  elseif op == 'renew' then
    local raises = holder == owner and tonumber(heldMs) < tonumber(boundMs)
    if (raises and (trusted or running)) or (not record and running) then after = boundMs .. ':' .. owner end
  elseif op == 'release' and holder == owner then
    after = ARGV[i + 1] .. ':${noOwner}'
  end
  if after then redis.call('HSET', key, ARGV[i], after) end
  reply[#reply + 1] = after or record or ''
end
return reply
`;
