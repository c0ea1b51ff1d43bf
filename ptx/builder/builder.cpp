#include <gantry/ptx/builder.hpp>

#include <algorithm>

#include "ptx/builder/body_writer.hpp"

namespace gantry::ptx {
namespace detail {
namespace {

directive directive_of(std::string_view kernel, const char* option, const char* name,
                       const extent& size, std::int64_t most) {
  const auto within = [&](std::int64_t length) { return length >= 1 && length <= most; };
  if (!within(size.x) || !within(size.y) || !within(size.z) || !within(size.x * size.y * size.z)) {
    refuse_misuse("kernel '" + std::string{kernel} + "': " + option + " is " +
                  std::to_string(size.x) + " x " + std::to_string(size.y) + " x " +
                  std::to_string(size.z) + ", and must be 1 to " + std::to_string(most) +
                  " in all");
  }
  return {name, {std::to_string(size.x), std::to_string(size.y), std::to_string(size.z)}};
}

std::vector<directive> directives_of(std::string_view kernel, const kernel_options& options) {
  std::vector<directive> all;
  if (options.block && options.max_threads) {
    refuse_misuse("kernel '" + std::string{kernel} + "' has both block and max_threads: give one");
  }
  if (options.block) all.push_back(directive_of(kernel, "block", "reqntid", *options.block, 1024));
  if (options.max_threads) {
    all.push_back(directive_of(kernel, "max_threads", "maxntid", *options.max_threads, 1024));
  }
  if (options.cluster) {
    all.push_back({"explicitcluster"});
    all.push_back(directive_of(kernel, "cluster", "reqnctapercluster", *options.cluster, 8));
  }
  return all;
}

}  // namespace
}  // namespace detail

builder::builder(std::string_view target)
    : writer_{std::make_unique<detail::unit_writer>(parse_target(target))} {}
builder::builder(builder&& other) noexcept = default;
builder& builder::operator=(builder&& other) noexcept = default;
builder::~builder() = default;

detail::unit_writer& builder::writer() const {
  if (!writer_) detail::refuse_misuse("this builder was moved from");
  return *writer_;
}

// A parameter's name starts with $, so that it can be any identifier and hides no kernel.
detail::symbol builder::add_kernel(std::string_view name, std::span<const detail::slot> layout,
                                   std::span<const std::string_view> parameters,
                                   const kernel_options& options) {
  detail::require_identifier("a kernel", name);
  detail::routine declared{{.name = std::string{name},
                            .is_kernel = true,
                            .linkage = linkage::visible,
                            .directives = detail::directives_of(name, options)},
                           {layout.begin(), layout.end()}};
  if (declared.takes_nest()) {
    declared.code.parameters.push_back(detail::parameter_for(layout[0], "$$nest", true));
  }
  for (const std::string_view each : parameters) {
    detail::require_identifier("a parameter of " + declared.label(), each);
    if (std::ranges::count(parameters, each) > 1) {
      detail::refuse_misuse(declared.label() + " has two parameters called '" + std::string{each} +
                            "'");
    }
    declared.code.parameters.push_back(detail::parameter_for(
        layout[declared.code.parameters.size()], "$" + std::string{each}, true));
  }
  return writer().add(std::move(declared));
}

detail::symbol builder::add_function(std::string_view name, std::span<const detail::slot> layout,
                                     const detail::slot* result) {
  detail::routine declared{{.name = std::string{name}}, {layout.begin(), layout.end()}};
  for (const detail::slot& each : layout) {
    declared.code.parameters.push_back(
        detail::parameter_for(each, "$" + std::to_string(declared.code.parameters.size()), false));
  }
  if (result) {
    declared.result = *result;
    declared.code.results.push_back(detail::parameter_for(*result, "$$result", false));
  }
  return writer().add(std::move(declared));
}

void builder::write_body(detail::symbol declared,
                         const std::function<void(std::span<const detail::term>)>& body) {
  detail::routine& defined = writer().find(declared);
  detail::body_writer writing{writer(), defined};
  std::vector<detail::term> terms;
  for (std::size_t i = defined.takes_nest() ? 1 : 0; i < defined.parameters.size(); ++i) {
    terms.push_back(detail::read_slot({"param", detail::named(defined.code.parameters[i].name)},
                                      defined.parameters[i]));
  }
  body(terms);
  writing.finish();
}

std::size_t builder::declarations() const {
  return writer().size();
}

void builder::withdraw(std::size_t index) {
  writer().withdraw(index);
}

std::string builder::text() const {
  return writer().text();
}

}  // namespace gantry::ptx
