#pragma once

namespace gantry::detail {

/// What became of a batch. It is lost if the device faulted before it was seen to be done.
enum class batch_outcome : unsigned char { unfinished, done, failed, lost };

}  // namespace gantry::detail
