-- For wrk, from scripts/soak-gpt2. Each answer must be the one that its request got alone.

local threads, requests, expected, sent = {}, {}, {}, 0
right, wrong = 0, 0

-- The echoed prompt, and everything but the id and the time.
local function essence(body)
  return body:match('"text":"(<%d+>)'), (body:gsub('"created":%d+,"id":"[^"]*"', ""))
end

function setup(thread) table.insert(threads, thread) end

function init(args)
  local lines = io.lines(args[1])
  for body in lines do
    table.insert(requests, wrk.format("POST", nil, nil, body))
    local prompt, answer = essence(lines())
    expected[prompt] = answer
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function response(status, _, body)
  local prompt, answer = essence(body)
  if status == 200 and expected[prompt] == answer then
    right = right + 1
  else
    wrong = wrong + 1
    if wrong == 1 then print("The first wrong answer: " .. status .. " " .. body) end
  end
end

function done(summary)
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    right, wrong = right + thread:get("right"), wrong + thread:get("wrong")
  end
  print(("Answers: %d right, %d wrong, %d lost"):format(right, wrong, lost))
  os.exit((right > 0 and wrong + lost == 0) and 0 or 1)
end
