#include <gantry/ptx/builder/flow.hpp>

#include "ptx/builder/body_writer.hpp"
#include "ptx/spelling.hpp"

namespace gantry::ptx {
namespace detail {
namespace {

const body_writer::loop_labels& innermost_loop(const body_writer& body, const char* call) {
  if (body.loops.empty()) {
    refuse_misuse(body.defining.label() + " has " + call + " outside a loop");
  }
  return body.loops.back();
}

}  // namespace

// Each is a scope as a whole too, so that an exception leaves none of it.
void branch(term condition, const block& then, const block& otherwise) {
  body_writer& body = body_writer::current();
  body.within_scope([&] {
    std::string skip = body.new_name(otherwise ? "else" : "end_if");
    body.jump_unless(condition, skip);
    body.within_scope(then);
    if (otherwise) {
      std::string end = body.new_name("end_if");
      body.jump(end);
      body.place(std::exchange(skip, std::move(end)));
      body.within_scope(otherwise);
    }
    body.place(skip);
  });
}

void loop(const block& turn, const block& next) {
  body_writer& body = body_writer::current();
  body.within_scope([&] {
    const std::string top = body.new_name("loop");
    body.loops.push_back({body.new_name("next"), body.new_name("end_loop")});
    body.place(top);
    body.within_scope(turn);
    body.place(body.loops.back().next);
    body.within_scope(next);
    body.jump(top);
    body.place(body.loops.back().end);
    body.loops.pop_back();
  });
}

void leave_loop_unless(term condition) {
  body_writer& body = body_writer::current();
  body.jump_unless(condition, body.loops.back().end);
}

void require_positive_step(term step) {
  const auto number = static_cast<std::int64_t>(step.bits);
  if (step.scope == 0 && (number == 0 || (is_signed(step.of) && number < 0))) {
    refuse_misuse(body_writer::current().defining.label() + " has a for_ with a step of " +
                  std::to_string(number) + ", and it must be positive");
  }
}

term call_declared(const function& callee, const slot* result,
                   const std::function<void(std::size_t, const site&)>& write) {
  body_writer& body = body_writer::current();
  const auto declare_all = [&](const std::vector<variable>& declared) {
    std::vector<operand> names;
    for (variable each : declared) {
      each.name = body.new_name("passed");
      each.where = body.defining.code.where;
      names.push_back(named(each.name));
      body.add_statement(std::move(each));
    }
    return grouped(operand_kind::list, std::move(names));
  };
  body.add_statement(scope_begin{});
  const operand arguments = declare_all(callee.parameters);
  for (std::size_t i = 0; i < arguments.elements.size(); ++i) {
    write(i, {"param", arguments.elements[i]});
  }
  const operand results = declare_all(callee.results);
  std::vector<operand> operands{named(callee.name), arguments};
  if (result) operands.insert(operands.begin(), results);
  body.add("call", std::move(operands));
  const term given = result ? read_slot({"param", results.elements[0]}, *result) : term{};
  body.add_statement(scope_end{});
  return given;
}

term call(symbol callee, std::span<const term> arguments) {
  body_writer& body = body_writer::current();
  const routine& called = body.owner.find(callee);
  for (const term& each : arguments) body.use(each);  // What can throw comes before the brace.
  return call_declared(called.code, called.result ? &*called.result : nullptr,
                       [&](std::size_t index, const site& to) {
                         write_slot(to, called.parameters[index], arguments[index]);
                       });
}

void give_back(const slot* what, term result) {
  body_writer& body = body_writer::current();
  const std::optional<slot>& wanted = body.defining.result;
  if ((wanted ? wanted->identity : nullptr) != (what ? what->identity : nullptr)) {
    refuse_misuse(body.defining.label() + " has a return_ whose type is not that of its result");
  }
  if (what) write_slot({"param", named(body.defining.code.results[0].name)}, *wanted, result);
  body.add("ret");
}

}  // namespace detail

void break_() {
  detail::body_writer& body = detail::body_writer::current();
  body.jump(detail::innermost_loop(body, "break_").end);
}

void continue_() {
  detail::body_writer& body = detail::body_writer::current();
  body.jump(detail::innermost_loop(body, "continue_").next);
}

void comment(std::string_view text) {
  detail::body_writer& body = detail::body_writer::current();
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    body.add_comment(printable_ascii(text.substr(start, end - start)));
    start = end + 1;
  }
}

}  // namespace gantry::ptx
