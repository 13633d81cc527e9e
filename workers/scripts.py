"""The job store's atomic steps, in Lua. They read Redis's clock, so the hosts' clocks need not agree.

reprobot:job:ID              hash: the job
reprobot:due:QUEUE           sorted set: when each unfinished job may next be claimed (if running, when its lease ends)
reprobot:busy:QUEUE:SUBJECT  the lease of the job that is running for this subject
reprobot:counters            hash: totals for /metrics
"""

_PRELUDE = """
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local function job_key(id) return 'reprobot:job:' .. id end
local function due_key(queue) return 'reprobot:due:' .. queue end
local function busy_key(queue, subject) return 'reprobot:busy:' .. queue .. ':' .. subject end
local function hold(id, queue, subject, lease, seconds)
  redis.call('ZADD', due_key(queue), now + seconds, id)
  redis.call('SET', busy_key(queue, subject), lease, 'PX', math.ceil(seconds * 1000))
end
"""

# A frozen Redis runs what it was sent when it wakes, long after the sender gave up: hence the deadline.
ADD = f"""{_PRELUDE}
local id, queue, deadline, keep_seconds = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
if now > deadline then return redis.error_reply('ERR the job reached Redis too late') end
if redis.call('EXISTS', job_key(id)) == 1 then return 0 end
redis.call('HSET', job_key(id), 'created', now, unpack(ARGV, 5))
redis.call('EXPIRE', job_key(id), keep_seconds)
redis.call('ZADD', due_key(queue), now, id)
return 1
"""

CLAIM = f"""{_PRELUDE}
local queue, lease, seconds, version, look_ahead = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]
for _, id in ipairs(redis.call('ZRANGEBYSCORE', due_key(queue), '-inf', now, 'LIMIT', 0, look_ahead)) do
  local job = redis.call('HMGET', job_key(id), 'version', 'subject')
  if not job[1] then
    redis.call('ZREM', due_key(queue), id)
  elseif job[1] ~= version then
    redis.call('ZADD', due_key(queue), now + seconds, id)  -- left for a worker of the release that wrote it
  elseif redis.call('EXISTS', busy_key(queue, job[2])) == 0 then
    hold(id, queue, job[2], lease, seconds)
    redis.call('HSET', job_key(id), 'lease', lease)
    redis.call('HINCRBY', job_key(id), 'attempts', 1)
    return redis.call('HGETALL', job_key(id))
  end
end
return false
"""

_AS_HOLDER = """
local id, queue, subject, lease, seconds = ARGV[1], ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])
if redis.call('HGET', job_key(id), 'lease') ~= lease then return 0 end
local busy = redis.call('GET', busy_key(queue, subject))
"""

RENEW = f"""{_PRELUDE}{_AS_HOLDER}
if busy and busy ~= lease then return 0 end
hold(id, queue, subject, lease, seconds)
return 1
"""

RELEASE = f"""{_PRELUDE}{_AS_HOLDER}
if busy == lease then redis.call('DEL', busy_key(queue, subject)) end
redis.call('ZREM', due_key(queue), id)
redis.call('HSET', job_key(id), 'lease', '', unpack(ARGV, 6))
local job = redis.call('HMGET', job_key(id), 'stage', 'queue', 'outcome')
if job[1] ~= 'done' then
  redis.call('ZADD', due_key(job[2]), now + seconds, id)
elseif job[3] ~= '' then
  redis.call('HINCRBY', 'reprobot:counters', 'outcome:' .. job[3], 1)
else
  redis.call('DEL', job_key(id))  -- a side job, which leaves no record
end
return 1
"""

SPEND = f"""{_PRELUDE}
local key, id, limit, seconds = 'reprobot:quota:' .. ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
redis.call('ZREMRANGEBYSCORE', key, '-inf', now - seconds)
if redis.call('ZSCORE', key, id) then return 1 end
if redis.call('ZCARD', key) >= limit then return 0 end
redis.call('ZADD', key, now, id)
redis.call('PEXPIRE', key, math.ceil(seconds * 1000))
return 1
"""
