// `recordAfter` in Lua, with the rules for a server that may have lost writes. Redis runs it atomically.
//
// A namespace is one hash, so it lies in one slot of a cluster and is never lost in part. Its fields are `format`,
// `layout`, and `BOUND:OWNER` under each identity. Bounds stay text throughout: Lua would print them rounded.
// Three more fields are notes that earlier releases neither read nor write, so any of them may be missing:
//   server  the server process that was last seen to hold the hash, and its last promotion
//   loss    `TIME:SIGN`, for the last sign of lost writes
//   latest  the identity that was last taken or renewed
import { noOwner, recordFormat } from '../../protocol/records.js';

/** Each sign that the field `loss` can name, in words that follow "Redis". */
export const lossSigns: Readonly<Record<string, string>> = {
  started: 'has just started',
  replaced: 'has restarted or failed over',
  flushed: 'has run FLUSHALL, FLUSHDB or SWAPDB',
  evicted: 'has evicted keys',
  forgot: 'has forgotten a running lease',
  unseen: 'has no history of this namespace, gives scripts no INFO',
  abandoned: 'has a lease that was never given back, gives scripts no INFO',
};

/** What the script is told before the identities, in this order. '' stands for none. */
export const scriptArguments = [
  // A `LeaseRequest`'s, 'list', or 'look', which only asks for the wait.
  'op',
  'layout',
  'quarantineMs',
  'owner',
  'boundMs',
  'runsUntilMs',
  'database',
  // Set when the client may be on another database without our knowing.
  'databaseIsGuess',
  // Set while the client has still to check the other namespaces before this one is made.
  'mustExist',
  // Set where scripts cannot call INFO: the lines that the client could get, or any other text.
  'givenInfo',
] as const;

// SELECT in a script leaves the connection where it was. A user who may not select is on database 0 already.
const enterDatabase = `
if database ~= '' then
  local kindWhereClientIs = databaseIsGuess ~= '' and redis.call('TYPE', key).ok
  local refusal = redis.pcall('SELECT', database).err
  if refusal and database ~= '0' then return { err = 'database ' .. database .. ' cannot be selected: ' .. refusal } end
  if kindWhereClientIs == 'hash' and redis.call('TYPE', key).ok == 'none' then
    return { err = 'the client was made for database ' .. database .. ', and is on another that holds ' .. key }
  end
end`;

const readHeader = `
local kind = redis.call('TYPE', key).ok
if kind ~= 'none' and kind ~= 'hash' then return { 'kind', kind } end
local format, storedLayout, storedServer, loss, latest =
  unpack(redis.call('HMGET', key, 'format', 'layout', 'server', 'loss', 'latest'))
if kind == 'hash' and (format ~= '${recordFormat}' or storedLayout ~= layout) then
  return { 'header', format or '', storedLayout or '' }
end
if kind == 'none' and mustExist ~= '' then return { 'new' } end
if op == 'list' then return { 'ok', redis.call('HKEYS', key) } end`;

const readRecords = `
local records = {}
for i = ${scriptArguments.length + 1}, #ARGV, 2 do
  local record = { identity = ARGV[i], detail = ARGV[i + 1], text = redis.call('HGET', key, ARGV[i]) }
  if record.text then
    local heldMs, holder = string.match(record.text, '^(%d+):([a-z0-9_-]+)$')
    if not heldMs or string.match(heldMs, '^0.') or tonumber(heldMs) >= 2 ^ 53 then
      return { 'record', record.identity, record.text }
    end
    record.heldMs, record.holder = tonumber(heldMs), holder
  end
  records[#records + 1] = record
end

local time = redis.call('TIME')
local intoSecondMs = math.floor(time[2] / 1000)
local nowMs = time[1] * 1000 + intoSecondMs
-- The holder's word is not enough: its request may have waited in a queue.
local running = runsUntilMs and nowMs <= runsUntilMs`;

// A flush or an eviction takes the notes with it, and the server's counters do not say when it came. So the wait
// runs from the first request that meets a sign, which is never before the loss.
const lookForLoss = `
local lostAtMs, sign = string.match(loss or '', '^(%d+):(%l+)$')
lostAtMs = tonumber(lostAtMs)
local server, newSign
local startWaitMs = 0
if quarantineMs > 0 then
  local function info(section)
    local text = givenInfo ~= '' and givenInfo or redis.pcall('INFO', section)
    return type(text) == 'string' and text or ''
  end
  local process = info('server')
  local uptime, runId = string.match(process, 'uptime_in_seconds:(%-?%d+)'), string.match(process, 'run_id:(%w+)')
  if givenInfo == '' and not (uptime and runId) then return { 'info' } end
  -- Uptime counts the turns of the clock's second, so the server may have started just before the first of them.
  if uptime then startWaitMs = quarantineMs - ((uptime - 1) * 1000 + intoSecondMs) end
  local replication = info('replication')
  local promotion = string.match(replication, 'master_replid2:0*(%x*)') or ''
  server = runId and runId .. promotion

  if storedServer then
    if server and server ~= storedServer then newSign = 'replaced' end
  elseif givenInfo ~= '' then
    if not lostAtMs then newSign = 'unseen' end
  elseif promotion ~= '' then
    newSign = 'replaced'
  elseif string.find(info('stats'), '\\nevicted_keys:[1-9]') then
    newSign = 'evicted'
  else
    local calls = info('commandstats')
    for _, command in ipairs({ 'flushall', 'flushdb', 'swapdb' }) do
      if string.find(calls, 'cmdstat_' .. command .. ':calls=[1-9]') then newSign = 'flushed' end
    end
  end
  -- Pools ask the primary, of which a replica's own history says nothing.
  if op == 'look' and string.find(replication, 'role:slave') then newSign, startWaitMs = nil, 0 end
end

local function waitMs()
  return math.max(0, startWaitMs, lostAtMs and math.min(lostAtMs - nowMs, 0) + quarantineMs or 0)
end

if not newSign and waitMs() == 0 then
  for _, record in ipairs(records) do
    if running and (record.heldMs or 0) < runsUntilMs then
      newSign = 'forgot'
    elseif op == 'take' and givenInfo ~= '' and record.text == record.detail and record.holder ~= '${noOwner}' then
      -- Without INFO, a lease whose renewals were lost looks the same as one whose holder crashed.
      -- A take that lowers the bound is an operator's, and no wait would outlast a bound in the future.
      if record.heldMs > (lostAtMs or 0) and record.heldMs < tonumber(boundMs) then newSign = 'abandoned' end
    end
  end
end
-- A clock that has stepped back must not prolong the wait.
if not newSign and lostAtMs and lostAtMs > nowMs then newSign = sign end

if newSign then lostAtMs, sign = nowMs, newSign end
local wait, shownSign = string.format('%.0f', waitMs()), startWaitMs > 0 and 'started' or sign or ''
if op == 'look' then return { 'ok', wait, shownSign } end

if kind == 'none' then redis.call('HSET', key, 'format', '${recordFormat}', 'layout', layout) end
if newSign then redis.call('HSET', key, 'loss', string.format('%.0f:%s', nowMs, sign)) end
if server and server ~= storedServer then redis.call('HSET', key, 'server', server) end
local trusted = waitMs() == 0`;

const writeRecords = `
local neighbour = latest and redis.call('HGET', key, latest) or ''
local before, after = {}, {}
local leased
for i, record in ipairs(records) do
  local text
  if op == 'take' then
    if trusted and (record.text or '') == record.detail then text = boundMs .. ':' .. owner end
  elseif op == 'renew' then
    local raises = record.holder == owner and record.heldMs < tonumber(boundMs)
    if (raises and (trusted or running)) or (not record.text and running) then text = boundMs .. ':' .. owner end
  elseif op == 'release' and record.holder == owner then
    text = record.detail .. ':${noOwner}'
  end
  if text then
    redis.call('HSET', key, record.identity, text)
    if op ~= 'release' then leased = record.identity end
  end
  before[i], after[i] = record.text or '', text or record.text or ''
end
if leased and leased ~= latest then redis.call('HSET', key, 'latest', leased) end

return { 'ok', after, before, string.format('%.0f', nowMs), wait, shownSign, neighbour }`;

/**
 * After `scriptArguments` comes a pair for each identity: itself, and the record found (take) or its new bound
 * (release). The reply is a refusal and its details, or 'ok' and then: the records ('' for none), the same before the
 * request, the time, the quarantine left, the last sign of loss, and the record that `latest` named.
 */
export const leaseScript = `
local key = KEYS[1]
local ${scriptArguments.join(', ')} = unpack(ARGV, 1, ${scriptArguments.length})
quarantineMs, runsUntilMs = tonumber(quarantineMs), tonumber(runsUntilMs)
${[enterDatabase, readHeader, readRecords, lookForLoss, writeRecords].join('\n')}
`;

/**
 * One step of a scan. It takes the cursor, the database and how the keys begin, and gives the next cursor and the rest
 * of each key.
 */
export const scanScript = `
if ARGV[2] ~= '' then redis.pcall('SELECT', ARGV[2]) end
local step = redis.call('SCAN', ARGV[1], 'MATCH', string.gsub(ARGV[3], '%p', '\\\\%0') .. '*', 'COUNT', 1000)
for i, key in ipairs(step[2]) do step[2][i] = string.sub(key, #ARGV[3] + 1) end
return step
`;
