-- The cell rate algorithm on the server's clock, in microseconds, which a double holds exactly.
-- All budgets of a pool are one sorted set, scored by when each is full again.
-- Returns the debt after this request, and whether the request was admitted.
-- With a fifth argument, it only looks.
local pool, member = KEYS[1], ARGV[1]
local interval, allowance, max = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]

local debt = math.max((tonumber(redis.call('ZSCORE', pool, member)) or 0) - now, 0)
if debt > allowance + 5000000 then debt = 0 end -- the clock was set back
if debt + interval > allowance then return { debt, 0 } end
debt = debt + interval
if ARGV[5] then return { debt, 1 } end

if redis.call('ZADD', pool, string.format('%.0f', now + debt), member) == 1 then
  -- A new member removes two full budgets, or, at the cap, the one with the least debt.
  for _, full in ipairs(redis.call('ZRANGEBYSCORE', pool, 0, string.format('%.0f', now), 'LIMIT', 0, 2)) do
    redis.call('ZREM', pool, full)
  end
  if redis.call('ZCARD', pool) > max then redis.call('ZPOPMIN', pool) end
end
local milliseconds = math.ceil(debt / 1000) + 1
if redis.call('PTTL', pool) < milliseconds then redis.call('PEXPIRE', pool, milliseconds) end
return { debt, 1 }
