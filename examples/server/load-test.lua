-- For wrk, with one thread: paces each connection and checks every reply.
-- Arguments: the mean pause in ms, a file with the body of a correct 200, and a file to POST.
local pause_ms, expected, client
correct, shed, wrong = 0, 0, 0

local function contents(path)
   local file = assert(io.open(path, "rb"))
   local text = file:read("*a")
   file:close()
   return text
end

function setup(thread)
   client = thread
end

function init(args)
   pause_ms = tonumber(args[1])
   expected = contents(args[2])
   if args[3] then
      wrk.method = "POST"
      wrk.body = contents(args[3])
   end
end

-- Uneven pauses keep the connections from arriving in step.
function delay()
   return math.floor(pause_ms * (0.5 + math.random()) + 0.5)
end

function response(status, headers, body)
   if status == 200 and body == expected then
      correct = correct + 1
   elseif status == 503 and headers["Retry-After"] then
      shed = shed + 1
   else
      wrong = wrong + 1
   end
end

function done(summary, latency)
   local errors = summary.errors
   local broken = errors.connect + errors.read + errors.write + errors.timeout
   print(string.format("result %d %d %d %.3f %.2f %.2f %.2f", client:get("correct"),
      client:get("shed"), client:get("wrong") + broken, summary.duration / 1e6,
      latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, latency.max / 1e3))
end
