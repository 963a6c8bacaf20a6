-- Generates the Lua functions that move values between tables and primitives. Each is made once,
-- for one pattern or struct. The names that appear in the source have only letters, digits and `_`.
--
-- A *term* has its `type`, and any of `reads`, `writes`, `adds`, `is_optional`, `is_absent` and
-- `leads`. A cursor has its eid at key 1, its row at 2 and its lease at 3. A loop's cursor has its
-- row at 4 instead, and `false` at 2 unless it is extended, which is the quickest thing for a step
-- to test. At key 4 + n, it has whether the last entity lacked the optional output of term n.
local glue = ...
local assert, ipairs, load, pairs, setmetatable = assert, ipairs, load, pairs, setmetatable
local concat, format, unpack = table.concat, string.format, table.unpack

-- A Lua function has 255 registers. With more values than this, the generated code keeps them in
-- tables.
local MOST_LOCALS = 100

local function compile(source, upvalues)
  local names, values = {}, {}
  for name, value in pairs(upvalues) do
    local at = #names + 1
    names[at], values[at] = name, value
  end
  source = format("local %s = ...\nreturn %s", concat(names, ", "), source)
  return assert(load(source, "=ecs/generated", "t", {}))(unpack(values))
end

local function width(of)
  return of.fields and #of.fields or 1
end

-- The source of one function, and the plan that it gives to a primitive.
local Code = {}
local code_metatable = { __index = Code }

local function new_code(terms)
  local values = 0
  for _, term in ipairs(terms) do values = values + 2 * width(term.type) + 1 end
  local code = { lines = {}, plan = {}, outputs = {}, inputs = {}, is_wide = values > MOST_LOCALS }
  return setmetatable(code, code_metatable)
end

function Code:line(...)
  self.lines[#self.lines + 1] = format(...)
end

function Code:ask(of, role)
  local plan = self.plan
  plan[#plan + 1] = of.view
  plan[#plan + 1] = role
end

function Code:make_plan(context)
  return context.plan(unpack(self.plan))
end

-- The variable for the primitive's next result. The first result is the eid.
function Code:input()
  local inputs = self.inputs
  inputs[#inputs + 1] = format(self.is_wide and "v[%d]" or "v%d", #inputs + 2)
  return inputs[#inputs]
end

function Code:filter(terms, are_all_required)
  for _, term in ipairs(terms) do
    if term.type.view then
      if term.is_absent then
        self:ask(term.type, "without")
      elseif term.leads or not term.adds and (are_all_required or not term.is_optional) then
        self:ask(term.type, "with")
      end
    end
  end
end

-- Adds one output, which is taken from the cursor.
function Code:gather(term, role)
  local of, outputs = term.type, self.outputs
  local value = format("e[%q]", of.name)
  self:ask(of, role)
  if of.fields and not self.is_wide then
    -- If the value is not a table, Lua's error shows the name of this variable.
    self:line("local struct_%s = %s", of.name, value)
    value = "struct_" .. of.name
  end
  outputs[#outputs + 1] = term.leads and of.kind == "tag" and value .. " or false" or value
  for _, field in ipairs(of.fields or {}) do
    outputs[#outputs + 1] = format("%s and %s[%q]", value, value, field)
  end
end

function Code:gather_outputs(terms)
  for _, term in ipairs(terms) do
    if term.adds or term.writes then self:gather(term, term.adds and "add" or "store") end
  end
end

-- The gathered outputs, as the last arguments of a call.
function Code:arguments()
  local list = concat(self.outputs, ", ")
  return self.is_wide and format("unpack({ %s }, 1, %d)", list, #self.outputs) or list
end

local function constructor(fields, values)
  local entries = {}
  for at, field in ipairs(fields) do entries[at] = format("[%q] = %s", field, values[at]) end
  return "{ " .. concat(entries, ", ") .. " }"
end

-- The line that puts one input into the cursor.
function Code:fill(of, role)
  self:ask(of, role)
  if not of.fields or role == "probe" then return format("e[%q] = %s", of.name, self:input()) end
  local values, copies = {}, {}
  for at, field in ipairs(of.fields) do
    values[at] = self:input()
    copies[at] = format("struct_%s[%q] = %s", of.name, field, values[at])
  end
  local held = format("local struct_%s = e[%q]; if struct_%s then %s else e[%q] = %s end",
    of.name, of.name, of.name, concat(copies, "; "), of.name, constructor(of.fields, values))
  if role == "required" then return "do " .. held .. " end" end
  return format("if %s == nil then e[%q] = nil else %s end", values[1], of.name, held)
end

function Code:fill_term(term)
  if not term.type.view then return "e.eid = eid" end
  return self:fill(term.type, term.is_optional and "optional" or "required")
end

-- Adds a call that returns an eid and the inputs.
function Code:receive(call)
  if self.is_wide then
    self:line("local v = { %s }; local eid = v[1]", call)
  else
    self:line("local eid%s = %s", #self.inputs > 0 and ", " .. concat(self.inputs, ", ") or "", call)
  end
end

-- Compiles the lines so far into a function, and clears them.
function Code:compile(parameters, upvalues)
  local source = format("function(%s)\n%s\nend", parameters, concat(self.lines, "\n"))
  self.lines, upvalues.unpack = {}, unpack
  return compile(source, upvalues)
end

local ZEROES = { bool = "false", float = "0.0", double = "0.0", userdata = "NULL" }

-- The initial value of an output of a C type.
local function zero(of)
  return of.fields and "{}" or of.scalar and (ZEROES[of.scalar] or "0")
end

-- The fields of a new cursor. Those set to nil only reserve room in the table.
local function cursor_fields(terms, has_zeroes)
  local fields = {}
  for _, term in ipairs(terms) do
    local is_output = (term.writes or term.adds) and has_zeroes
    if is_output or term.reads or not term.type.view then
      fields[#fields + 1] = format("[%q] = %s", term.type.name, is_output and zero(term.type) or "nil")
    end
  end
  return concat(fields, ", ")
end

-- The line that begins a row of a loop for one term, if any.
local function begin_term(code, term, at)
  local of = term.type
  if term.reads or not of.view or term.writes and of.kind == "lua" then
    return code:fill_term(term)
  elseif term.adds and of.kind == "lua" or term.writes and of.kind == "tag" and not term.leads then
    return format("e[%q] = nil", of.name)
  elseif term.writes and term.is_optional then
    code:ask(of, "probe")
    return format("if not %s then e[%q], e[%d] = nil, true elseif e[%d] then e[%q], e[%d] = %s, nil end",
      code:input(), of.name, 4 + at, 4 + at, of.name, 4 + at, zero(of))
  end
end

-- The makers of a row's generated functions and plans. Each is called on first use.
local parts = {}

-- `function()`, which returns what a generic `for` takes. The state is the primitive that advances
-- this loop.
function parts.start(row, context, terms, text)
  local code, fills = new_code(terms), {}
  if terms[1].is_optional then glue.fail("the first term of a loop cannot be optional: " .. text) end
  code:filter(terms)
  for at, term in ipairs(terms) do fills[#fills + 1] = begin_term(code, term, at) end
  local upvalues = { row = row, context = context, begin = context.begin, settle = glue.settle, NULL = glue.NULL }
  local function make_step(arguments)
    code:receive(format("advance(%s)", arguments))
    code:line("if eid then e[1] = eid\n%s\nreturn e end", concat(fills, "\n"))
    return code:compile("advance, e", upvalues)
  end

  -- If a row was extended and has outputs, or must be verified, a separate call writes it first.
  code:line "settle(context, e, row)"
  upvalues.slow_step = make_step ""
  code:line "if e[2] then if e[2].write then return slow_step(advance, e) end; e[2] = false end"
  code:gather_outputs(terms)
  upvalues.step = make_step(code:arguments())

  code:line("local lease = context.lease; return %s, begin(%d, lease), { 0, false, lease, row, %s }",
    glue.is_debugging and "slow_step" or "step", code:make_plan(context), cursor_fields(terms, true))
  return code:compile("", upvalues)
end

function parts.first(row, context, terms)
  local code, fills = new_code(terms), {}
  code:filter(terms)
  for _, term in ipairs(terms) do
    if term.reads or not term.type.view or term.writes and term.type.kind == "lua" then
      fills[#fills + 1] = code:fill_term(term)
    end
  end
  code:receive(format("first(%d)", code:make_plan(context)))
  code:line("if eid then local e = { eid, row, context.lease, %s }\n%s\nreturn e end",
    cursor_fields(terms), concat(fills, "\n"))
  return code:compile("", { row = row, context = context, first = context.first })
end

-- `function(cursor)`, or false if there is nothing to write.
local function writer(code, context)
  if #code.outputs == 0 then return false end
  code:line("write(%d, e[1], %s)", code:make_plan(context), code:arguments())
  return code:compile("e", { write = context.write })
end

function parts.write(_, context, terms)
  local code = new_code(terms)
  code:gather_outputs(terms)
  return writer(code, context)
end

function parts.verify(_, context, terms)
  local code, is_output = new_code(terms), {}
  for _, term in ipairs(terms) do
    is_output[term.type] = is_output[term.type] or term.writes or term.adds
  end
  for _, term in ipairs(terms) do
    if term.reads and zero(term.type) and not is_output[term.type] then code:gather(term, "verify") end
  end
  return writer(code, context)
end

local function filter_plan(context, terms, are_all_required)
  local code = new_code(terms)
  code:filter(terms, are_all_required)
  return code:make_plan(context)
end

function parts.matches(_, context, terms) return filter_plan(context, terms, false) end

function parts.holders(_, context, terms) return filter_plan(context, terms, true) end

glue.row_parts = parts

-- Adds the call that reads these terms of the entity `at`, and returns the lines that fill a cursor
-- with them. A raw type reads as a tag does.
local function read(code, context, terms)
  local fills = {}
  for at, term in ipairs(terms) do
    fills[at] = term.type.kind == "raw" and code:fill(term.type, "probe") or code:fill_term(term)
  end
  code:receive(format("read(%d, at)", code:make_plan(context)))
  return concat(fills, "\n")
end

-- `function(cursor, eid)`, which reads these terms into the cursor.
function glue.reader(context, terms)
  local code = new_code(terms)
  if #terms > 0 then code:line("if not eid then no_entity(at) end\n%s", read(code, context, terms)) end
  return code:compile("e, at", { read = context.read, no_entity = glue.no_entity })
end

-- `function(eid)`, which reads these terms into a new cursor of `row`, or returns nil for a missing
-- entity.
function glue.fetcher(context, row, terms)
  local code = new_code(terms)
  code:line("if not eid then return nil end; local e = { eid, row, context.lease, %s }\n%s\nreturn e",
    cursor_fields(terms), read(code, context, terms))
  return code:compile("at", { read = context.read, row = row, context = context })
end

-- `function(...)`, which makes a table of a struct's fields, or returns nothing if it gets no
-- values.
function glue.builder(fields)
  local code, values = new_code { { type = { fields = fields } } }, {}
  for at = 1, #fields do values[at] = code:input() end
  if code.is_wide then code:line "local v = { false, ... }" end
  code:line("if %s ~= nil then return %s end", values[1], constructor(fields, values))
  return code:compile(code.is_wide and "..." or concat(values, ", "), {})
end
