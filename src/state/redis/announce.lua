-- Appends a ban to a capped log, which expires with the last ban in it.
local log, entry, milliseconds, max = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3]
redis.call('XADD', log, 'MAXLEN', '~', max, '*', 'entry', entry)
milliseconds = milliseconds + 60000
if redis.call('PTTL', log) < milliseconds then redis.call('PEXPIRE', log, milliseconds) end
