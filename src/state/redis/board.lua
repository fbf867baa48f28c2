-- A board is a sorted set whose members are scored by when they were last posted, in microseconds.
-- Posts the arguments after the fourth. Returns the time, and what was posted after a given score.
local board, after = KEYS[1], tonumber(ARGV[1])
local seconds, max, batch = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local function text(score) return string.format('%.0f', score) end
local oldest = now - seconds * 1000000

if #ARGV > 4 then
  -- Scores only rise, whatever the clock does, so that no reader skips a member.
  local last = math.max(now, tonumber(redis.call('ZRANGE', board, -1, -1, 'WITHSCORES')[2]) or 0)
  for n = 5, #ARGV do redis.call('ZADD', board, text(last + n), ARGV[n]) end
  redis.call('ZREMRANGEBYSCORE', board, 0, text(oldest))
  redis.call('ZREMRANGEBYRANK', board, 0, -max - 1)
  redis.call('EXPIRE', board, seconds)
end
local from = '(' .. text(math.max(after, oldest))
return { now, redis.call('ZRANGEBYSCORE', board, from, '+inf', 'WITHSCORES', 'LIMIT', 0, batch) }
