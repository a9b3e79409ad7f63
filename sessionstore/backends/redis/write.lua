-- Applies every operation, or none. KEYS holds each one's hash, and ARGV the channel and then
-- four values for each: field, expected version ("" absent, "*" any), value ("" deletes), signal.
for i, key in ipairs(KEYS) do
  local expected = ARGV[4 * i - 1]
  if expected ~= "*" then
    local stored = redis.call("HGET", key, ARGV[4 * i - 2]) or ""
    if string.sub(stored, 1, 8) ~= expected then return 0 end
  end
end
for i, key in ipairs(KEYS) do
  local field, value, signal = ARGV[4 * i - 2], ARGV[4 * i], ARGV[4 * i + 1]
  if value == "" then redis.call("HDEL", key, field) else redis.call("HSET", key, field, value) end
  if signal ~= "" then redis.pcall("PUBLISH", ARGV[1], signal) end
end
return 1
