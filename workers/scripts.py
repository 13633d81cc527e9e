"""The job store's atomic steps, in Lua. They read Redis's clock, so the hosts' clocks need not agree.

reprobot:job:ID                hash: the job
reprobot:due:QUEUE             sorted set: when each unfinished job may next be claimed
reprobot:leased:QUEUE          sorted set: when each running job's lease ends
reprobot:turns:QUEUE           sorted set: the repositories with waiting jobs, next turn first
reprobot:turns:QUEUE:REPO      sorted set: the same for one repository's users
reprobot:lane:QUEUE:REPO:USER  sorted set: one user's waiting jobs
reprobot:busy:QUEUE:SUBJECT    the lease of the job that is running for this subject
reprobot:load                  hash: the weight of unfinished jobs, in all, by repository and by user
reprobot:counters              hash: totals for /metrics
"""

_PRELUDE = """
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local function key(...) return 'reprobot:' .. table.concat({...}, ':') end
local function read(id)
  local f = redis.call('HMGET', key('job', id), 'version', 'queue', 'subject', 'repository', 'user', 'weight',
                       'lease', 'stage', 'outcome', 'created')
  return f[1] and {id = id, version = f[1], queue = f[2], subject = f[3], repository = f[4], user = f[5],
                   weight = f[6], lease = f[7], stage = f[8], outcome = f[9], created = f[10]}
end
local function shares(repository, user) return {'all', 'of ' .. repository, 'of ' .. repository .. ' ' .. user} end
local function weigh(job, sign)
  for _, share in ipairs(shares(job.repository, job.user)) do
    if redis.call('HINCRBY', key('load'), share, job.weight == '0' and 0 or sign .. job.weight) <= 0 then
      redis.call('HDEL', key('load'), share)
    end
  end
end
local function line_up(job, due)
  redis.call('ZADD', key('due', job.queue), due, job.id)
  redis.call('ZADD', key('lane', job.queue, job.repository, job.user), due, job.id)
  local turn = redis.call('INCR', key('turn'))
  redis.call('ZADD', key('turns', job.queue, job.repository), 'NX', turn, job.user)
  redis.call('ZADD', key('turns', job.queue), 'NX', turn, job.repository)
end
local function hold(job, lease, seconds)
  redis.call('ZREM', key('lane', job.queue, job.repository, job.user), job.id)
  redis.call('ZADD', key('due', job.queue), now + seconds, job.id)
  redis.call('ZADD', key('leased', job.queue), now + seconds, job.id)
  redis.call('HSET', key('job', job.id), 'lease', lease)
end
local function occupy(job, lease, seconds)
  hold(job, lease, seconds)
  redis.call('SET', key('busy', job.queue, job.subject), lease, 'PX', math.ceil(seconds * 1000))
end
"""

# A frozen Redis runs what it was sent when it wakes, long after the sender gave up: hence the deadline.
# Near `maxmemory` no job is taken, so that those in hand still have room to finish.
ADD = f"""{_PRELUDE}
local id, deadline, repository, user = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local weight, memory_share = tonumber(ARGV[5]), tonumber(ARGV[9])
if now > deadline then return redis.error_reply('ERR the job reached Redis too late') end
if redis.call('EXISTS', key('job', id)) == 1 then return {{'known'}} end
if weight > 0 then
  for i, share in ipairs(shares(repository, user)) do
    if (redis.call('HGET', key('load'), share) or 0) + weight > tonumber(ARGV[5 + i]) then return {{'full', i}} end
  end
  local memory = redis.call('INFO', 'memory')
  local used, most = tonumber(memory:match('used_memory:(%d+)')), tonumber(memory:match('maxmemory:(%d+)') or 0)
  if most > 0 and used > most * memory_share then return {{'full', 4}} end
end
redis.call('HSET', key('job', id), 'created', now, unpack(ARGV, 10))
local job = read(id)
weigh(job, '')
line_up(job, now)
if weight > 0 then redis.call('HINCRBY', key('counters'), 'accepted', 1) end
return {{'stored', redis.call('LLEN', job.queue)}}
"""

# Whoever is looked at goes to the back of the line, served or not, so no claim walks past the same idle lanes twice.
CLAIM = f"""{_PRELUDE}
local queue, lease, seconds, version, look_ahead = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]
local function take_from(list)
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', list, '-inf', now, 'LIMIT', 0, look_ahead)) do
    local job = read(id)
    if not job then
      redis.call('ZREM', list, id)
      redis.call('ZREM', key('due', queue), id)
    elseif job.version ~= version then  -- left for a worker of the release that wrote it
      redis.call('ZADD', list, now + seconds, id)
      redis.call('ZADD', key('due', queue), now + seconds, id)
    elseif redis.call('EXISTS', key('busy', queue, job.subject)) == 0 then
      occupy(job, lease, seconds)
      redis.call('HINCRBY', key('job', id), 'attempts', 1)
      return redis.call('HGETALL', key('job', id))
    end
  end
end
local function in_turn(turns, list_of, take)
  for _ = 1, redis.call('ZCARD', turns) do
    local name = redis.call('ZRANGE', turns, 0, 0)[1]
    local found = take(name)
    if redis.call('EXISTS', list_of(name)) == 1 then
      redis.call('ZADD', turns, redis.call('INCR', key('turn')), name)
    else
      redis.call('ZREM', turns, name)
    end
    if found then return found end
  end
end
local function users_of(repository) return key('turns', queue, repository) end
local function take_for(repository)
  local function lane_of(user) return key('lane', queue, repository, user) end
  return in_turn(users_of(repository), lane_of, function(user) return take_from(lane_of(user)) end)
end
if redis.call('ZCOUNT', key('due', queue), '-inf', now) == 0 then return false end
return take_from(key('leased', queue)) or in_turn(key('turns', queue), users_of, take_for) or false
"""

_AS_HOLDER = """
local job, lease, seconds = read(ARGV[1]), ARGV[2], tonumber(ARGV[3])
if not job or job.lease ~= lease then return 0 end
local busy = redis.call('GET', key('busy', job.queue, job.subject))
"""

RENEW = f"""{_PRELUDE}{_AS_HOLDER}
if busy and busy ~= lease then return 0 end
occupy(job, lease, seconds)
return 1
"""

# A job that goes on at once keeps the place of its arrival, so work under way finishes before new work starts.
RELEASE = f"""{_PRELUDE}{_AS_HOLDER}
if busy == lease then redis.call('DEL', key('busy', job.queue, job.subject)) end
redis.call('ZREM', key('due', job.queue), job.id)
redis.call('ZREM', key('leased', job.queue), job.id)
redis.call('HSET', key('job', job.id), 'lease', '', unpack(ARGV, 5))
job = read(job.id)
if job.stage ~= 'done' then
  line_up(job, seconds > 0 and now + seconds or math.min(now, job.created))
elseif job.outcome == '' then  -- a side job, which leaves no record
  redis.call('DEL', key('job', job.id))
else
  weigh(job, '-')
  redis.call('HINCRBY', key('counters'), 'outcome:' .. job.outcome, 1)
  redis.call('EXPIRE', key('job', job.id), ARGV[4])
end
return 1
"""

# A stage that talks to GitHub is never interrupted, since its request may already be on the way.
SEIZE = f"""{_PRELUDE}
local job, lease, seconds, guarded_queue = read(ARGV[1]), ARGV[2], tonumber(ARGV[3]), ARGV[4]
if not job or job.stage == 'done' then return false end
local busy = key('busy', job.queue, job.subject)
if redis.call('GET', busy) == job.lease then
  if job.queue == guarded_queue then return false end
  redis.call('DEL', busy)
end
hold(job, lease, seconds)
return redis.call('HGETALL', key('job', job.id))
"""

REOPEN = f"""{_PRELUDE}
local job = read(ARGV[1])
if not job or job.stage ~= 'done' then return 0 end
redis.call('HSET', key('job', job.id), unpack(ARGV, 2))
redis.call('PERSIST', key('job', job.id))
job = read(job.id)
weigh(job, '')
line_up(job, now)
return 1
"""

SPEND = f"""{_PRELUDE}
local quota, id, limit, seconds = key('quota', ARGV[1]), ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
redis.call('ZREMRANGEBYSCORE', quota, '-inf', now - seconds)
if redis.call('ZSCORE', quota, id) then return 1 end
if redis.call('ZCARD', quota) >= limit then return 0 end
redis.call('ZADD', quota, now, id)
redis.call('PEXPIRE', quota, math.ceil(seconds * 1000))
return 1
"""
