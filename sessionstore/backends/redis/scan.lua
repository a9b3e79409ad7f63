-- Gives the next cursor and a page of the fields of hash KEYS[1] that begin with ARGV[2].
-- HSCAN also fetches the values, so it is kept for hashes too long to list at once.
local cursor, found, step = "0", nil, 1
if ARGV[1] == "0" and redis.call("HLEN", KEYS[1]) <= 2000 then
  found = redis.call("HKEYS", KEYS[1])
else
  cursor, found = unpack(redis.call("HSCAN", KEYS[1], ARGV[1], "MATCH", ARGV[2] .. "*", "COUNT", 500))
  step = 2
end
local fields = {}
for i = 1, #found, step do
  if string.sub(found[i], 1, #ARGV[2]) == ARGV[2] then fields[#fields + 1] = found[i] end
end
return {cursor, fields}
