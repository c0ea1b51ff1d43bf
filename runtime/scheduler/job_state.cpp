#include "runtime/scheduler/job_state.hpp"

#include "runtime/driver/process.hpp"
#include "runtime/scheduler/scheduler.hpp"

namespace gantry::detail {
namespace {

std::atomic<std::uint64_t> last_serial{0};

}  // namespace

job_state::job_state(std::shared_ptr<scheduler> on, const job_options& chosen,
                     std::source_location made_at)
    : ticket{chosen.priority, chosen.deadline},
      owner{std::move(on)},
      site{made_at},
      serial{last_serial.fetch_add(1, std::memory_order_relaxed) + 1},
      name_{*chosen.name},
      stop_token_{*chosen.stop_token} {}

void job_state::listen() {
  if (!stop_token_.stop_possible()) return;
  stop_callback_ = std::make_unique<std::stop_callback<on_stop>>(stop_token_, on_stop{this});
}

void job_state::cancel(const char* by) noexcept {
  if (in_forked_child()) return;
  // Cancelling can release the last reference to this job, and with it the one to the scheduler.
  const std::shared_ptr<scheduler> keep = owner;
  keep->cancel(*this, share({errc::cancelled, fmt::format("{} was cancelled by {}", label(), by)}));
}

std::string job_state::label() const {
  if (name_.empty()) return "the job made at " + describe(site);
  return fmt::format("job {} (made at {})", in_quotes(name_), describe(site));
}

void job_state::wake() noexcept {
  const auto parked = ref<job_state>::adopt(this);  // The reference that parking took.
  owner->unpark(*this);
}

}  // namespace gantry::detail
