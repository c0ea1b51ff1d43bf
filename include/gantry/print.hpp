#pragma once

#include <iosfwd>
#include <string>

#include <gantry/cluster.hpp>
#include <gantry/cooperative.hpp>
#include <gantry/detail/submit.hpp>
#include <gantry/kernel.hpp>
#include <gantry/nested.hpp>
#include <gantry/shape.hpp>

// Text for people. Its wording may change.
namespace gantry {

/// "32 x 8"
[[nodiscard]] std::string to_string(const extent& size);
/// "grid 4, block 32 x 8, 1024 shared bytes"
[[nodiscard]] std::string to_string(const shape& geometry);
[[nodiscard]] std::string to_string(const cooperative& form);
[[nodiscard]] std::string to_string(const cluster& form);
[[nodiscard]] std::string to_string(const nested& form);

std::ostream& operator<<(std::ostream& out, const extent& size);
std::ostream& operator<<(std::ostream& out, const shape& geometry);
std::ostream& operator<<(std::ostream& out, const cooperative& form);
std::ostream& operator<<(std::ostream& out, const cluster& form);
std::ostream& operator<<(std::ostream& out, const nested& form);

namespace detail {
std::string spell_launch(const launch_request& launch, const std::string& form);
}

/// What job::launch would launch: "saxpy[grid 4, block 256](a = 2, x = 0x7f00, n = 1000)".
/// It throws as that does for a bad argument, but takes any shape.
template <class... Params, class... Args, detail::launch_form Form = shape>
  requires detail::arguments_for<void(Params...), Args...>
[[nodiscard]] std::string to_string(const kernel<void(Params...)>& code, const Form& form,
                                    const Args&... args) {
  const shape& geometry = detail::geometry_of(form);
  detail::loaded_kernel* loaded = detail::access::state(code).get();
  if (!loaded) detail::refuse_empty_kernel(geometry.site);
  const detail::packed_launch<Params...> packed{nullptr, loaded, geometry, args...};
  return detail::spell_launch(packed.request, to_string(form));
}

}  // namespace gantry
