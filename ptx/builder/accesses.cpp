#include <algorithm>
#include <bit>

#include "ptx/align.hpp"
#include "ptx/builder/body_writer.hpp"

namespace gantry::ptx::detail {
namespace {

std::string access_name(std::string_view opcode, const site& where, type of, std::size_t count,
                        bool is_volatile) {
  return std::string{opcode} + (is_volatile ? ".volatile." : ".") +
         (where.space.empty() ? "" : where.space + ".") +
         (count > 1 ? "v" + std::to_string(count) + "." : "") + memory_name(of);
}

term load_scalar(const site& from, std::int64_t offset, type of) {
  const type stored = of == type::pred ? type::u8 : of;
  return convert(of, body_writer::current().add_giving(
                         stored, access_name("ld", from, stored, 1, false), {from.at(offset)}));
}

void store_scalar(const site& to, std::int64_t offset, term value) {
  body_writer& body = body_writer::current();
  const term stored = value.of == type::pred ? convert(type::u8, value) : value;
  body.add(access_name("st", to, stored.of, 1, false), {to.at(offset), body.in_register(stored)});
}

void copy_structure(const site& to, const site& from, const slot& what) {
  constexpr std::array words{type::u8, type::u16, type::u32, type::u64};
  const type word = words[std::countr_zero(std::min(what.alignment, 8U))];
  for (std::uint32_t offset = 0; offset < what.size; offset += bytes_of(word)) {
    store_scalar(to, offset, load_scalar(from, offset, word));
  }
}

address address_of_symbol(space in, std::string name) {
  return {in, body_writer::current().add_giving(type::u64, "mov.u64", {named(std::move(name))})};
}

}  // namespace

term read_slot(const site& from, const slot& what) {
  body_writer& body = body_writer::current();
  if (what.is == slot::form::scalar) return load_scalar(from, 0, what.of);
  if (what.is == slot::form::global_pointer) {
    return body.add_giving(type::u64, "cvta.to.global.u64",
                           {body.use(load_scalar(from, 0, type::u64))});
  }
  const address own = allocate(space::local, 1, what.size, what.alignment);
  copy_structure(body.site_of(own), from, what);
  return own.base;
}

void write_slot(const site& to, const slot& what, term value) {
  body_writer& body = body_writer::current();
  if (what.is == slot::form::scalar) return store_scalar(to, 0, value);
  if (what.is == slot::form::global_pointer) {
    return store_scalar(to, 0,
                        body.add_giving(type::u64, "cvta.global.u64", {body.in_register(value)}));
  }
  copy_structure(to, body.site_of({space::local, value}), what);
}

address allocate(space in, std::size_t count, std::size_t size, std::size_t alignment) {
  body_writer& body = body_writer::current();
  const bool is_shared = in == space::shared;
  const std::size_t most = is_shared ? 48 * 1024 : 512 * 1024;
  if (count == 0 || count > most / size) {
    refuse_misuse(body.defining.label() + " asks for " + std::to_string(count) + " elements of " +
                  std::to_string(size) + " bytes, and a " + (is_shared ? "shared" : "local") +
                  " array has 1 to " + std::to_string(most) + " bytes" +
                  (is_shared ? ". Use dynamic_shared for more" : ""));
  }
  std::string name = body.new_name(is_shared ? "shared" : "local");
  // With its padding, so that validation counts that too.
  body.declare({.name = name,
                .space = is_shared ? state_space::shared : state_space::local,
                .type = scalar_type::b8,
                .declared_alignment = static_cast<std::uint32_t>(alignment),
                .dimensions = {align_up(count * size, alignment)}});
  return address_of_symbol(in, std::move(name));
}

address dynamic_shared() {
  return address_of_symbol(space::shared, std::string{dynamic_shared_name});
}

address advance(address from, term index, std::size_t element_size, bool backwards) {
  const std::uint64_t stride = backwards ? 0 - element_size : element_size;
  if (index.scope == 0) {
    from.offset = static_cast<std::int64_t>(from.offset + index.bits * stride);
    return from;
  }
  body_writer& body = body_writer::current();
  const term bytes =
      bytes_of(index.of) == 4 && !backwards
          ? body.add_giving(type::u64, "mul.wide." + exact_name(index.of),
                            {body.use(index), literal(stride)})
          : compute("mul", {convert(is_signed(index.of) ? type::s64 : type::u64, index),
                            {type::s64, stride}});
  from.base = compute("add", {from.base, bytes});
  return from;
}

term flatten(address of) {
  if (of.offset == 0) return of.base;
  return compute("add", {of.base, {type::u64, static_cast<std::uint64_t>(of.offset)}});
}

void load(address from, type of, std::span<term> into, bool is_volatile) {
  body_writer& body = body_writer::current();
  const site where = body.site_of(from);
  for (term& each : into) each = body.fresh(of);
  body.add(access_name("ld", where, of, into.size(), is_volatile),
           {into.size() > 1 ? body.in_registers(into) : body.use(into[0]), where.at()});
}

void store(address to, std::span<const term> values, bool is_volatile) {
  body_writer& body = body_writer::current();
  const site where = body.site_of(to);
  body.add(
      access_name("st", where, values[0].of, values.size(), is_volatile),
      {where.at(), values.size() > 1 ? body.in_registers(values) : body.in_register(values[0])});
}

term load(address from, const slot& what) {
  return read_slot(body_writer::current().site_of(from), what);
}

void store(address to, const slot& what, term value) {
  write_slot(body_writer::current().site_of(to), what, value);
}

term atomic(std::string_view operation, address at, std::initializer_list<term> operands) {
  body_writer& body = body_writer::current();
  const type of = operands.begin()->of;
  const site where = body.site_of(at);
  std::string name = bits_name(of);
  if (operation == "min" || operation == "max") name = exact_name(of);
  if (operation == "add") name = exact_name(of == type::s64 ? type::u64 : of);
  std::vector<operand> sources{where.at()};
  for (const term& each : operands) sources.push_back(body.use(each));
  return body.add_giving(of, "atom." + where.space + "." + std::string{operation} + "." + name,
                         std::move(sources));
}

void copy_async(address to, address from, std::size_t bytes) {
  body_writer& body = body_writer::current();
  // Only 16 bytes can pass by the first-level cache.
  body.add(bytes == 16 ? "cp.async.cg.shared.global" : "cp.async.ca.shared.global",
           {body.site_of(to).at(), body.site_of(from).at(), literal(bytes)});
}

void load_matrices(address row, bool transposed, type of, std::span<term> into) {
  body_writer& body = body_writer::current();
  const site where = body.site_of(row);
  for (term& each : into) each = body.fresh(of);
  body.add("ldmatrix.sync.aligned.m8n8.x" + std::to_string(into.size()) +
               (transposed ? ".trans" : "") + ".shared.b16",
           {body.in_registers(into), where.at()});
}

void multiply_matrices(std::span<const term> sums, std::span<const term> a,
                       std::span<const term> b) {
  body_writer& body = body_writer::current();
  const std::string input = a[0].of == type::f16x2 ? ".f16" : ".bf16";
  body.add("mma.sync.aligned.m16n8k" + std::to_string(8 * b.size()) + ".row.col.f32" + input +
               input + ".f32",
           {body.in_registers(sums), body.in_registers(a), body.in_registers(b),
            body.in_registers(sums)});
}

}  // namespace gantry::ptx::detail
